"""Checks and timings of the GPU path that need no data files and no Snakemake."""
