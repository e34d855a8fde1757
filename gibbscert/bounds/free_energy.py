"""Bound the free energy F = -log Z, without convexity or an effective sample size.

Each rests on independent works W. If E exp(-W) = Z, Markov's inequality on the product of M of them
gives F ≤ mean(W) + log(1/α)/M. If E exp(W) = 1/Z, it gives F ≥ mean(W) - log(1/α)/M.
"""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from scipy.special import logsumexp

Works = Sequence[float | None]  # None for a path that stopped being finite


def stepping_stones(betas: Sequence[float], potentials: Sequence[np.ndarray]) -> list[float]:
    """Return a work for each chain, from the potential U at every β as [chains, draws].

    A chain's mean of exp(-Δβ·U) has the expectation Z(β + Δβ)/Z(β), however its draws depend on
    each other, and chains at different β are independent.
    """
    logs = [
        logsumexp(-width * draws, axis=1) - math.log(draws.shape[1])
        for width, draws in zip(np.diff(betas), potentials[:-1], strict=True)
    ]
    return [-float(each) for each in np.sum(logs, 0)]


def _finite(works: Works) -> list[float]:
    return [work for work in works if work is not None]


def upper_limit(works: Works, alpha: float, most: float) -> float:
    """Return an upper confidence limit of F, from the works of forward paths. `most` is the
    largest value of U, which F cannot exceed.
    """
    if None in works:
        return most
    return min(most, fmean(_finite(works)) - math.log(alpha) / len(works))


def lower_limit(works: Works, alpha: float) -> float:
    """Return a lower confidence limit of F, from the works of backward paths. F is never
    negative, since U is not.
    """
    if None in works:
        return 0.0
    return max(0.0, fmean(_finite(works)) + math.log(alpha) / len(works))
