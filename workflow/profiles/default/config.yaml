# Snakemake applies this profile by itself. A job that was killed is run again without being asked.
rerun-incomplete: true
