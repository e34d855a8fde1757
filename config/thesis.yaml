# The protocol of Ujváry (2023), section 4.2. It is months of work for one core, so ask first:
#   gibbscert plan --configfile config/thesis.yaml
defaults:
  methods: [gibbs, mfvi]
  thesis_arithmetic: false  # true adds the printed formulas as variants, which are no bounds
  hmc:
    sampler: leapfrog
    trajectory: 1.5
    step_size: [0.002, 0.003, 0.004, 0.005, 0.006, 0.007, 0.008, 0.009, 0.01, 0.02, 0.03]
    search_draws: 100
    target_acceptance: 0.65
    persistence: 0
    jitter: 0
    chains: 4
    warmup: 50  # of 5,000 iterations
    warmup_annealing: 0
    draws: 4950
    prior_draws: 4950
  mfvi: {optimizer: sgd, learning_rate: 0.005, momentum: 0.95, epochs: 150, batch_size: 250}

# Table 4.2. Mean-field takes as many draws as the thesis's Gibbs figures imply after thinning.
experiments:
  binary_half:
    betas: &binary [0.005, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
    mfvi: {draws: 2860}
  binary: {betas: *binary, mfvi: {draws: 3095}}
  mnist14_half:
    betas: &small [0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
    mfvi: {draws: 2200}
  mnist14: {betas: *small, mfvi: {draws: 2220}}
  mnist_half:
    betas: &full [0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0]
    mfvi: {draws: 1845}
  mnist: {betas: *full, mfvi: {draws: 1630}}

# A sweep's own overrides go on top of `defaults`, so this one is given the protocol again.
sweeps:
  prior_variance:
    overrides: {hmc: {trajectory: 1.5, warmup: 50, warmup_annealing: 0, draws: 100}}
