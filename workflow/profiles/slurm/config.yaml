# snakemake --profile workflow/profiles/slurm [--config device=cuda]
# Rules size their own threads, memory, time and GPUs. Add your site's names with
#   --default-resources slurm_account=NAME slurm_partition=NAME
executor: slurm
jobs: 100
local-cores: 2
# Jobs ask for a day at most, or for --resources max_runtime=MINUTES. A longer one gets more retries.
retries: 2  # with more memory and time, and from the job's last checkpoint
latency-wait: 60
keep-going: true
