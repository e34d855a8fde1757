# The drawn networks' certificate alone. It rests on the chains at β = 1 and on a forward path, so
# it is the same as with the whole ladder. The other Gibbs entries are useless on so short a one.
#   snakemake --cores N --configfile config/drawn.yaml
defaults:
  methods: [gibbs]
  betas: [1.0]
