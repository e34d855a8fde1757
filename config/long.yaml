# For a GPU or a cluster: many more draws, and a finer ladder, than a laptop can afford.
#   snakemake --profile workflow/profiles/gpu --configfile config/long.yaml
defaults:
  betas: [0.0003, 0.001, 0.002, 0.005, 0.01, 0.02, 0.04, 0.07, 0.12, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0]
  hmc: {warmup: 2000, draws: 5000, prior_draws: 1000}
  mfvi: {draws: 20000}
  anneal: {steps: 20000, pilot_steps: 400, paths: 4}
sweeps:  # a sweep's own overrides go on top of `defaults`, and this one's would shorten the warm-up
  prior_variance: {overrides: {hmc: {warmup: 2000}}}
