"""Build neural networks and their priors, compute their losses, and put certified ones to use."""
