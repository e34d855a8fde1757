"""Bound means of values in [0, 1] by betting, in two ways.

`betting_upper` bounds one mean, by betting against each of its values.
For a stake λ in (0, 1), Π_i (1 - λ·x_i)/(1 - λ·μ) rises with μ, and has the expectation 1 at the
true mean. So has its average E(μ) over a fixed set of stakes, and Markov's inequality applies. The
order of the values plays no part. Compare Waudby-Smith and Ramdas (2024).

`upper_limit` bounds a weighted sum of means, and allows for their range only once.
Term j has m_j independent values x with the mean μ_j, a weight w_j, and a guess c_j that has not
seen them. For a stake s, let each value contribute the factor 1 - s·w_j·(x - c_j)/m_j > 0. Since
1 - u ≤ exp(-u), their product has a mean of at most exp(-s·Σ w_j·(μ_j - c_j)). Markov's inequality
then gives, with probability 1 - α,

    Σ w_j·μ_j ≤ Σ w_j·c_j + (log(1/α) - Σ log(factor))/s
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

STAKES = 1 / (1 + np.exp(-np.arange(-16, 25) / 4))
MOST_LOST = 0.99  # the most that a factor falls below 1, at the worst value in the range
_SLACK = 1e-12


def betting_upper(losses: ArrayLike, nats: float) -> float:
    """Return the least μ with log E(μ) ≥ nats, rounded up, or else 1.

    For held-out rows `nats` is log(1/δ). For a network on an annealed path, add its complexity and
    the cost of choosing it.
    """
    x = np.asarray(losses, float).ravel()
    if not (((x >= 0) & (x <= 1)).all() and not math.isnan(nats)):
        raise ValueError("the losses must lie between 0 and 1, and `nats` must be a number")
    gains = np.array([np.log1p(-each * x).sum() for each in STAKES]) - math.log(len(STAKES))
    low, high = 0.0, 1.0
    while high - low > _SLACK:
        middle = (low + high) / 2
        refuted = np.logaddexp.reduce(gains - len(x) * np.log1p(-STAKES * middle)) >= nats
        low, high = (low, middle) if refuted else (middle, high)
    return min(1.0, high + _SLACK)


class Term(NamedTuple):
    weight: float
    values: np.ndarray
    guess: float  # a guess of the values' mean
    spread: float  # a guess of their standard deviation


def stake(terms: Sequence[Term], alpha: float) -> float:
    """Return the best stake for the guessed spreads that the range allows. It looks at no value."""
    worst = max(max(w * (1 - guess), -w * guess) / len(x) for w, x, guess, _ in terms)
    variance = sum((w * spread) ** 2 / len(x) for w, x, _, spread in terms)
    inverse = max(worst / MOST_LOST, math.sqrt(variance / (-2 * math.log(alpha))))
    return 1 / inverse if inverse else float(sum(len(term.values) for term in terms))


def limit_at(terms: Sequence[Term], alpha: float, staked: float) -> float:
    """Return the upper limit at a given stake, by the formula at the top of this module."""
    logs = sum(np.log1p(-staked * w * (x - guess) / len(x)).sum() for w, x, guess, _ in terms)
    guessed = sum(term.weight * term.guess for term in terms)
    return float(guessed - (math.log(alpha) + logs) / staked)


def upper_limit(terms: Sequence[Term], alpha: float) -> float:
    """Return a limit that the weighted sum of the true means exceeds with probability at most α.

    A term without values counts as the most that it can be.
    """
    unknown = sum(max(0.0, term.weight) for term in terms if not len(term.values))
    known = [term for term in terms if len(term.values)]
    return unknown + (limit_at(known, alpha, stake(known, alpha)) if known else 0.0)
