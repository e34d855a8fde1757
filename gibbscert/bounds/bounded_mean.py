"""An upper limit of the mean of any loss in [0, 1], by betting against each value of that mean.

For a stake λ in (0, 1), Π_i (1 - λ·x_i)/(1 - λ·μ) rises with μ, and has the expectation 1 at the
true mean. So has its average E(μ) over a fixed set of stakes, and Markov's inequality applies. The
order of the values plays no part. Compare Waudby-Smith and Ramdas (2024).
"""

import math

import numpy as np
from numpy.typing import ArrayLike

STAKES = 1 / (1 + np.exp(-np.arange(-16, 25) / 4))
_SLACK = 1e-12


def betting_upper(losses: ArrayLike, nats: float) -> float:
    """The least μ with log E(μ) ≥ nats, rounded up, or else 1.

    For held-out rows `nats` is log(1/δ). For a network on an annealed path, add its complexity and
    the cost of choosing it.
    """
    x = np.asarray(losses, float).ravel()
    if not (((x >= 0) & (x <= 1)).all() and not math.isnan(nats)):
        raise ValueError("the losses must lie between 0 and 1, and `nats` must be a number")
    gains = np.array([np.log1p(-stake * x).sum() for stake in STAKES]) - math.log(len(STAKES))
    low, high = 0.0, 1.0
    while high - low > _SLACK:
        middle = (low + high) / 2
        refuted = np.logaddexp.reduce(gains - len(x) * np.log1p(-STAKES * middle)) >= nats
        low, high = (low, middle) if refuted else (middle, high)
    return min(1.0, high + _SLACK)
