"""These functions compute the bounds from numbers, with numpy and scipy alone.

They round to the safe side, and import no torch. Each argument may be a number, a list, an array
or a pandas Series. Arguments broadcast as in numpy, by position and not by a Series' index.
Numbers alone give a Python float. A value outside the theorem raises a `GibbscertError` that names
it. Each element of a result holds at its δ on its own: before you take the smallest, add the cost
of that choice to the budget or to `nats`, or divide δ by their number.
"""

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
