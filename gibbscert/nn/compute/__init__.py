"""Compute a network's energy, force and gradient on rows, and the geometry that samplers use.

L̃ is the mean bounded cross-entropy of the n rows, and a sampler's potential is U = nλ·L̃.
"""
