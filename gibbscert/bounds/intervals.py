"""Compute one-sided confidence limits for a Monte Carlo mean of values in [0, 1]."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from gibbscert.bounds.kl import kl_lower, kl_upper


@dataclass(frozen=True)
class Estimate:
    """This holds the mean of all draws with its standard error, and the mean of `m` draws that
    are taken as independent.
    """

    mean: float
    mcse: float
    thinned_mean: float
    m: int

    def upper(self, alpha: float) -> float:
        """Return kl⁻¹(mean, log(2/α)/m), which the true mean exceeds with probability at most α
        (Langford and Caruana 2001).
        """
        return kl_upper(self.thinned_mean, math.log(2 / alpha) / self.m)

    def lower(self, alpha: float) -> float:
        return kl_lower(self.thinned_mean, math.log(2 / alpha) / self.m)


def cantelli_margin(mcse: float, alpha: float) -> float:
    """Return the margin 1.01·MCSE·√((1-α)/α), from the Monte Carlo standard error. As in
    Rosenthal (2017), it needs no central limit theorem.
    """
    return 1.01 * mcse * math.sqrt((1 - alpha) / alpha)


def normal_margin(standard_error: float, alpha: float) -> float:
    """Return the central limit theorem's one-sided margin, for independent draws."""
    return max(0.0, -NormalDist().inv_cdf(alpha)) * standard_error
