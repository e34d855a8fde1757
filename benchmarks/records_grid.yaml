# Every design that config/records.yaml may use. Each experiment's `candidates` is the size of its
# grid, and a test holds it to that. Designs are compared on the training rows alone. The seed of
# the recorded runs is 0, and a pilot has a tenth of its path's steps.
shared: &shared
  prior.mean: [fresh, zero]
  loss.p_min: [0.0001, 0.001, 0.01, 0.03, 0.1, 0.3]
  loss.floor: [hard, soft]
  anneal.beta_max: [1, 1.5, 2, 4]
  anneal.steps: [400, 600, 1000, 1500, 3000]
features: &features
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
mnist_features: *features
fashion_features: *features
mnist_cnn:
  <<: *shared
  model.conv.filters: [8, 16, 24, 32]
  model.conv.kernel: [5, 7, 9]
  model.conv.stride: [2, 3, 4]
  model.conv.pool: [1, 2, 3]
  model.hidden: [[]]
  prior.variance:
    - [0.1, 0.04]
    - [0.1, 0.15]
    - [0.1, 0.5]
    - [0.4, 0.01]
    - [0.4, 0.04]
    - [0.4, 0.15]
    - [0.4, 0.5]
    - [1.5, 0.01]
    - [1.5, 0.04]
    - [1.5, 0.15]
