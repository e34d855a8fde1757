"""Hamiltonian Monte Carlo, annealed paths, mean-field inference and their diagnostics.

A sampler sees an energy and a force, and never a data set or a file.
"""
