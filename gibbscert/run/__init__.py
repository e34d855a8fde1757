"""Laying the declared stages out, for Snakemake and for a scheduler."""
