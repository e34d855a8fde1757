"""Train a network on some rows, and certify it on the others by the exact binomial bound."""
