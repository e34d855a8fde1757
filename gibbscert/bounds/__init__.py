"""The arithmetic of certificates, in numpy and scipy alone. `__all__` lists what is public."""

from gibbscert.bounds.public import (
    betting_upper,
    binomial_upper,
    kl_lower,
    kl_upper,
    lambda_upper,
    one_sided_upper,
)

__all__ = [
    "betting_upper",
    "binomial_upper",
    "kl_lower",
    "kl_upper",
    "lambda_upper",
    "one_sided_upper",
]
