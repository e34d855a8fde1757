# `gibbscert run` reads this file. Settle it before you look at a certificate. Trying several
# settings and keeping the best voids the bound, unless you fixed their list before the first run
# and set `candidates` to its length.
seed: 0
delta: 0.05          # each certificate holds with probability 1 - delta
device: auto         # auto, cpu or cuda
data_dir: resources  # where MNIST is kept, if an experiment needs it

# The experiments to run. Built in: digits (offline), binary_half, binary, mnist14_half, mnist14,
# mnist_half and mnist. Add `mine` once it is filled in below.
run: [digits]

# Settings for every experiment; an experiment's own keys override them.
defaults: {}

experiments:
#  mine:
#    data:
#      train: table.csv       # CSV, TSV, Parquet, NPZ with x and y, or a folder of images
#      label: outcome
#      group: patient_id      # optional, as are drop:, test: and categorical:
#    methods: [annealed]      # add holdout, mfvi or gibbs to compare
#    model: {hidden: [20]}    # leave out to try a few widths, which loosens the bound a little
#    prior: {variance: 0.3}   # leave out to try a few variances
#    anneal: {steps: 2000}    # more steps give a tighter certificate
#    candidates: 1            # how many configurations you will choose from
