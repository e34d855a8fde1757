"""Compute the one-sided kl bound on one network's error, which spends no δ on the lower side.

With k errors and true error p, 1[k ≤ np]·exp(n·kl(k/n‖p)) has mean ξ(n, p), which rises with p and
is below Maurer's 2√n. So any upper bound on p gives a smaller ξ, and with it a better bound.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from gibbscert.bounds.kl import kl_upper

_SLACK = 1e-14  # this share of log n! covers the rounding error of a term's logarithm


@lru_cache(maxsize=1024)
def _log_sum(n: int, last: int) -> float:
    j = np.arange(last + 1)
    ways = gammaln(n + 1) - gammaln(j + 1) - gammaln(n - j + 1)
    terms = np.exp(ways + xlogy(j, j / n) + xlogy(n - j, (n - j) / n))
    return math.log(terms.sum()) + _SLACK * (1 + math.lgamma(n + 1))


def log_moment(n: int, p: float) -> float:
    """Return log ξ(n, p), where ξ = Σ_{j ≤ np} Binomial(j; n, j/n)."""
    return _log_sum(n, min(n, math.floor(n * p * (1 + _SLACK))))


class OneSided(NamedTuple):
    value: float
    confidence_term: float  # log(ξ(n, value)/δ)


def one_sided(error: float, n: int, nats: float, delta: float) -> OneSided:
    """Return the largest p with n·kl(error‖p) ≤ nats + log(ξ(n, p)/δ), and at least `error`."""
    moment = math.log(2 * math.sqrt(n)) + _SLACK
    while True:
        confidence = moment - math.log(delta)
        value = kl_upper(error, max(0.0, nats + confidence) / n)
        if (smaller := log_moment(n, value)) >= moment:
            return OneSided(value, confidence)
        moment = smaller
