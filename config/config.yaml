# The default study. docs/reference/config.md lists every key.
seed: 0
delta: 0.05          # each certificate holds with probability 1 - delta
device: auto         # auto, cpu or cuda
data_dir: resources  # MNIST is read from <data_dir>/mnist/, and downloaded if it is absent

# What `rule all`, the tables and the report cover. These six and `digits` are built in.
run: [binary_half, binary, mnist14_half, mnist14, mnist_half, mnist]

# Settings for every experiment, for example {hmc: {draws: 500}}.
defaults: {}

# Your own experiments, and changes to built-in ones. They override `defaults`.
experiments: {}
