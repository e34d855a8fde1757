# The tightest certificates we have: all 60,000 rows, ten classes, δ = 0.05, one network.
#   snakemake --cores N --configfile config/records.yaml
# `candidates` is the size of the grid in benchmarks/records_grid.yaml. Stay inside that grid.
seed: 0
delta: 0.05
run: [mnist_cnn, mnist_features, fashion_features]
defaults: {anneal: {sampler: hmc}}

experiments:
  # Raw pixels, every weight sampled.
  mnist_cnn:
    data: {source: mnist, pixels: unit}
    model: {conv: {filters: 16, kernel: 7, stride: 3, pool: 2}, hidden: []}
    prior: {variance: [0.4, 0.04], mean: zero}
    anneal: {steps: 1500, pilot_steps: 150, beta_max: 4}
    candidates: 518400

  # Fixed features, which carry knowledge of images that raw pixels do not.
  mnist_features:
    data: {source: mnist, pixels: unit}
    features: {deskew: true, pooling: 2.5, intensity: true}
    model: {hidden: []}
    prior: {variance: 64, mean: zero}
    anneal: {steps: 1000, pilot_steps: 100, beta_max: 4}
    candidates: 15728640

  fashion_features:
    data: {source: fashion-mnist, pixels: unit}
    features: {intensity: true}
    model: {hidden: []}
    prior: {variance: 16, mean: zero}
    loss: {p_min: 0.03, floor: soft}
    anneal: {steps: 1000, pilot_steps: 100, beta_max: 1.5}
    candidates: 15728640
