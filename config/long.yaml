# The study for a card: 32 chains at each β, and the thesis's 19,800 draws among them.
#   snakemake --cores N --configfile config/long.yaml
# It gives the same kind of result on a CPU, in days for each deep network.
defaults:
  betas: [0.001, 0.004, 0.012, 0.03, 0.07, 0.15, 0.3, 0.55, 1.0]
  hmc:
    chains: 32
    warmup: 200
    draws: {default: 620, 1.0: 1240}  # the risk and the KL both rest on β = 1
    prior_draws: 620
  mfvi: {draws: 20000}
  anneal: {steps: 20000, pilot_steps: 400, paths: 4, batch: 4}
experiments:
  binary: {hmc: {warmup: 400}}  # `defaults` would shorten its own
