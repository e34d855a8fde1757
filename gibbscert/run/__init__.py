"""Run the declared stages: as Snakemake's rules, or in one loop in the calling process."""
