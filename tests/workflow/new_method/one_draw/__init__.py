"""A small method for the tests: one network that is drawn from the prior."""
