"""Copy and check a user's torch module or prior map, and rebuild it from prior.h5."""
