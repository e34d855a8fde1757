"""Test whether losses have come to exceed a bound. The test may be read after every loss.

With the stakes c_j = 2^-j, a bet that starts at the t-th loss with the weight 1/(t(t + 1)), and

    A_j ← (A_j + 1/(t(t + 1)))·(1 + c_j·(x_t/b - 1))        M_t = mean_j A_j + 1/(t + 1),

M is a non-negative supermartingale from 1 while each loss has a conditional mean of at most b. By
Ville's inequality it ever reaches 1/α with a chance of at most α. The later starts keep a long good
stretch from hiding a change.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

STAKES = 2.0 ** -np.arange(1, 11)


class Wealth(NamedTuple):
    seen: int = 0
    log_wealth: Sequence[float] | None = None  # log A_j


def after(before: Wealth, losses: np.ndarray, bound: float) -> tuple[Wealth, np.ndarray]:
    """Return the bets' wealth after these losses, and log M after each of them. Their order must
    not depend on their values.
    """
    if not len(losses):
        return before, np.empty(0)
    t = before.seen + np.arange(1.0, len(losses) + 1)
    weights, log_m, ends = -np.log(t * (t + 1)), -np.log(t + 1), []
    for stake, start in zip(STAKES, before.log_wealth or [-np.inf] * len(STAKES), strict=True):
        factors = np.log1p(stake * (losses / bound - 1))
        growth = factors.cumsum()
        wealth = growth + np.logaddexp(start, np.logaddexp.accumulate(weights - growth + factors))
        log_m = np.logaddexp(log_m, wealth - np.log(len(STAKES)))
        ends.append(float(wealth[-1]))
    return Wealth(before.seen + len(losses), ends), log_m
