"""Compute perceptrons on a CPU with a kernel that numba compiles.

docs/results/performance.md describes its design.

Importing these modules imports numba, so only `backends/compiled.py` does.
"""
