# The certificates of the whole Gibbs posterior and of the drawn networks, alone. They rest on the
# chains at β = 1 and on a forward path, so they are the same as with the whole ladder. The other
# Gibbs entries are useless on so short a one.
#   snakemake --cores N --configfile config/drawn.yaml
defaults:
  methods: [gibbs]
  betas: [1.0]
