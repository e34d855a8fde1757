seed: 0
delta: 0.05
device: auto
run:
- model
experiments:
  model:
    deliver: holdout
    model:
      hidden: []
    holdout:
      steps: 50
    data:
      label: outcome
      train: /tmp/released/own.csv
    positive: ill
    sensitivity: '0.7'
    methods:
    - holdout
