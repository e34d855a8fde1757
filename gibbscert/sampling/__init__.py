"""Hamiltonian Monte Carlo on a potential; it knows of no data set and no file."""
