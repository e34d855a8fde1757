"""What the Snakefile needs to lay out jobs. Nothing here imports torch or Snakemake."""
