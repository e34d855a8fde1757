"""Run Hamiltonian Monte Carlo, annealed paths and mean-field inference, and diagnose the chains.

A sampler sees an energy and a force, and never a data set or a file.
"""
