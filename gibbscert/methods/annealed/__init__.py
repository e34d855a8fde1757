"""Certify a network by annealed paths, which assume no convergence."""
