"""Neural networks: their layers and priors, how they are computed, and how they are used."""
