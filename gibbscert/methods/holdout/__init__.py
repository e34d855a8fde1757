"""A network trained on some rows, and the exact binomial bound from the others."""
