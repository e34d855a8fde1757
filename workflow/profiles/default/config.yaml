# Snakemake applies this profile by itself. A job that was killed is run again without being asked.
rerun-incomplete: true
# Not software-env: `device` picks the conda environment, and a change of it must re-run nothing.
rerun-triggers: [mtime, params, input, code]
