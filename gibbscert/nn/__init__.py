"""Networks, the layout of their weights, and their priors."""
