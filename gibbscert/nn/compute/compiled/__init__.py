"""The CPU's kernel for perceptrons, compiled by numba. docs/performance.md describes its design.

Importing these modules imports numba, so only `backends/compiled.py` does.
"""
