"""Checks of Markov chains, on plain arrays."""
