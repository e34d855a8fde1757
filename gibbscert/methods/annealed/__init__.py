"""Annealed paths, which assume no convergence."""
