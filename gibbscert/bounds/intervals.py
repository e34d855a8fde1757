"""One-sided confidence limits for a Monte Carlo mean of values in [0, 1]."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from gibbscert.bounds.kl import kl_lower, kl_upper


@dataclass(frozen=True)
class Estimate:
    """A mean over all draws with its standard error, and the mean of `m` draws taken as i.i.d."""

    mean: float
    mcse: float
    thinned_mean: float
    m: int

    def upper(self, alpha: float) -> float:
        """kl⁻¹(mean, log(2/α)/m) (Langford and Caruana 2001); it fails with probability ≤ α."""
        return kl_upper(self.thinned_mean, math.log(2 / alpha) / self.m)

    def lower(self, alpha: float) -> float:
        return kl_lower(self.thinned_mean, math.log(2 / alpha) / self.m)


def cantelli_margin(mcse: float, alpha: float) -> float:
    """1.01·MCSE·√((1-α)/α). As in Rosenthal (2017) it needs no central limit theorem."""
    return 1.01 * mcse * math.sqrt((1 - alpha) / alpha)


def normal_margin(standard_error: float, alpha: float) -> float:
    """The central limit theorem's margin, for independent draws."""
    return max(0.0, -NormalDist().inv_cdf(alpha)) * standard_error
