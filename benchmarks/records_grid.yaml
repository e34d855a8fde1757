# Every design that config/records.yaml may use. Each experiment's `candidates` is the square of
# its grid's size, and a test holds it to that. The grids were drawn up after prototypes.
# Designs are compared on the training rows alone. The seed of
# the recorded runs is 0. A `fixed` choice is no config key: the code takes its first value.
shared: &shared
  prior.mean: [fresh, zero]
  loss.p_min: [0.0001, 0.001, 0.01, 0.03, 0.1, 0.3]
  loss.floor: [hard, soft]
  anneal.sampler: [langevin, hmc]
  anneal.beta_max: [1, 1.5, 2, 4]
  anneal.steps: [400, 600, 1000, 1500, 3000]
features: &features  # a pilot has a tenth of its path's steps
  <<: *shared
  features.deskew: [true, false]
  features.signed: [true, false]
  features.intensity: [true, false]
  features.bins: [8, 12, 16, 18]
  features.grid: [5, 6, 7, 9]
  features.pooling: [1.2, 1.6, 2.0, 2.5]
  features.power: [0.35, 0.5, 0.7, 1]
  model.hidden: [[], [32]]
  prior.variance: [1, 4, 9, 16, 36, 64, 144, 400]
mnist_features:
  <<: *features
  prior.variance: [1, 4, 9, 16, 36, 49, 64, 144, 400]
  prior.smooth: [0, 0.5, 1]
  prior.tails: [normal, laplace]
  prior.scales: [none, input]
  prior.rank: [null, 9]
  features.resize: [true, false]
  fixed.ink_height: [0.42, 0.34, 0.38, 0.46, 0.5, 0.54]
  fixed.usual_aspect: [0.7, 0.5, 0.6, 0.8, 1]
  fixed.share_of_the_way_to_the_usual_width: [0.5, 0, 0.25, 0.75, 1]
  fixed.least_sd: [0.03, 0.1]
  fixed.layers_of_directions: [1, 2]
fashion_features: *features

pixels: &pixels
  <<: *shared
  anneal.beta_max: [1, 1.5, 2, 3, 4, 6, 8]
  anneal.steps: [100, 200, 400, 600, 700, 800, 1000, 1500, 2000, 3000, 4000]
  anneal.pilot_steps: [40, 60, 100, 150, 300]
  anneal.step_scale: [0.5, 0.6, 0.7, 0.8]
  model.conv.filters: [8, 12, 16, 24, 32]
  model.conv.kernel: [3, 4, 5, 6, 7, 9]
  model.conv.stride: [1, 2, 3, 4]
  model.conv.padding: [0, 1]
  model.conv.pooling: [sum, gaussian]
  model.conv.pool: [1, 2, 3]
  model.conv.grid: [4, 5, 6, 7, 8, 9]
  model.conv.sd: [0.6, 0.8, 1.0, 1.15, 1.2, 1.4, 1.8, 2.3]
  model.conv.power: [0.25, 0.35, 0.5, 0.7, 1]
  model.conv.offset: [0.01, 0.05, 0.2]
  model.bias: [true, false]
  model.unit_length: [true, false]
  model.hidden: [[]]
  prior.variance.0: [0.1, 0.25, 0.4, 1, 1.5, 4]
  prior.variance.1: [0.01, 0.04, 0.15, 0.5, 9, 16, 25, 49, 100, 200, 400]
  fixed.activation: [relu, abs, square, tanh]
  fixed.centring: [true, false]
  fixed.windows: [sum to 1, peak at 1]
  fixed.metric_averaged_over_filters: [true, false]
  fixed.factor_on_the_filters_metric: [1, 2, 4, 8]
mnist_cnn:
  <<: *pixels
  prior.smooth: [0, {convolutions: 1.5}, {layers: 0.7}]
fashion_cnn:
  <<: *pixels
  prior.smooth: [0, {layers: 1}]
  prior.tails: [normal, laplace]

learnt: &learnt
  prior.learn: [0.5]
  model.conv.0.filters: [16, 32]
  model.conv.1.filters: [32, 64]
  model.conv.0.kernel: [3, 5]
  model.conv.1.kernel: [3, 5]
  model.conv.0.padding: [0, 1]
  model.conv.1.padding: [0, 1]
  model.conv.0.pooling: [max, sum]
  model.hidden: [[64], [128]]
  prior.training.steps: [4700, 9400, 18800]
  prior.training.batch_size: [64, 128]
  prior.training.learning_rate: [0.001, 0.003]
  prior.training.penalty: [[0.1], [1], [10]]
  prior.training.shift: [0, 1, 2]
  prior.training.warp: [0, 0.15]
  prior.training.flip: [false, true]
  prior.variance: [1.0e-6, 9.0e-6, 1.0e-4]
  anneal.steps: [2, 8, 32]
  fixed.optimiser: [Adam, AdamW]
mnist_learnt: *learnt
fashion_learnt: *learnt
