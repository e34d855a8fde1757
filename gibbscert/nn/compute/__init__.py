"""Energies, forces and gradients of networks on rows, and the geometry that samplers use."""
