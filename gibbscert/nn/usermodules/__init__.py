"""A user's torch module or prior map: copying it, checking it, and rebuilding it from prior.h5."""
