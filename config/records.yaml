# The tightest certificates we have: ten classes, δ = 0.05, one network.
#   snakemake --cores N --configfile config/records.yaml
# `candidates` is the square of the size of the grid in benchmarks/records_grid.yaml, for the reason
# that docs/results/records.md gives. Stay inside that grid.
seed: 0
delta: 0.05
run: [mnist_cnn, fashion_cnn, mnist_features, fashion_features, mnist_learnt, fashion_learnt]

experiments:
  # Raw pixels, every weight sampled, and a prior that never saw the data.
  mnist_cnn:
    data: {source: mnist, pixels: unit}
    model:
      conv: {filters: 12, kernel: 5, stride: 2, pooling: gaussian, grid: 6, sd: 1.4, power: 0.5}
      hidden: []
      bias: false
      unit_length: true
    prior: {variance: [4, 100], mean: zero, smooth: {convolutions: 1.5}}
    anneal: {steps: 1000, pilot_steps: 60, beta_max: 4}
    candidates: 60364859751369013551169536000000

  fashion_cnn:
    data: {source: fashion-mnist, pixels: unit}
    model:
      conv: {filters: 16, kernel: 3, stride: 2, pooling: gaussian, grid: 7, sd: 0.8, power: 0.5}
      hidden: []
      bias: false
      unit_length: true
    prior: {variance: [4, 49], mean: zero}
    loss: {p_min: 0.03, floor: soft}
    anneal: {steps: 800, pilot_steps: 40, beta_max: 1}
    candidates: 107315306224656024090968064000000

  # Fixed features, which carry knowledge of images that raw pixels do not.
  mnist_features:
    data: {source: mnist, pixels: unit}
    features: {deskew: true, resize: true, bins: 8, power: 0.35, pooling: 2.5, intensity: true}
    model: {hidden: []}
    prior: {variance: 64, mean: zero}
    anneal: {steps: 1500, pilot_steps: 150, beta_max: 4}
    candidates: 1038800993736720384000000

  fashion_features:
    data: {source: fashion-mnist, pixels: unit}
    features: {intensity: true}
    model: {hidden: []}
    prior: {variance: 16, mean: zero}
    loss: {p_min: 0.03, floor: soft}
    anneal: {steps: 400, pilot_steps: 40, beta_max: 1.5}
    candidates: 989560464998400

  # A prior learnt from half of the rows, and so narrow that a short path will do.
  mnist_learnt:
    data: {source: mnist, pixels: unit}
    model:
      conv:
        - {filters: 32, kernel: 5, stride: 1, padding: 1, pooling: max}
        - {filters: 32, kernel: 5, stride: 1, padding: 1, pooling: max}
      hidden: [128]
    prior:
      learn: 0.5
      variance: 1.0e-6
      training: {steps: 18800, batch_size: 64, learning_rate: 0.003, penalty: [10], shift: 1, warp: 0.15}
    anneal: &short {steps: 2, leapfrog_steps: 2, pilot_steps: 4, checkpoints: 2, beta_max: 1}
    candidates: 3962711310336

  fashion_learnt:
    data: {source: fashion-mnist, pixels: unit}
    model:
      conv:
        - {filters: 32, kernel: 3, stride: 1, padding: 1, pooling: max}
        - {filters: 64, kernel: 3, stride: 1, pooling: max}
      hidden: [128]
    prior:
      learn: 0.5
      variance: 1.0e-6
      training: {steps: 18800, batch_size: 64, learning_rate: 0.001, penalty: [10], shift: 1, flip: true}
    anneal: *short
    candidates: 3962711310336
