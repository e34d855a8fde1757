"""Count the rows that a bound needs to certify a limit, if the true mean of the loss is known.

Each function takes that `mean`, the `limit` above it, the bound's share of δ, and the `power`: the
chance that the bound comes out at the limit or below. None of this enters a certificate.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, rel_entr

from gibbscert.bounds.betting import STAKES
from gibbscert.bounds.binomial import fewest_rows, lower_tail

POWER = 0.8
MOST_ROWS = 10**8  # beyond these, a count is only the normal approximation
_ROUNDING = 3e-12  # a bound is rounded up, by less than this
_TILTS = np.geomspace(0.02, 20, 60)  # the exponents that Chernoff's bound tries


class RowCounts(NamedTuple):
    least: int  # the smallest number that has the power
    steady: int  # from this number on, every one has it


def _rows_to_allow(errors: ArrayLike, limit: float, delta: float) -> np.ndarray:
    """Return the real number of rows from which so many errors still certify the limit."""
    low = np.asarray(errors, float)
    high = 2 * (low - math.log(delta) + 1) / limit  # enough, by Chernoff's bound
    for _ in range(52):
        middle = (low + high) / 2
        shown = lower_tail(errors, middle, limit) <= delta
        low, high = np.where(shown, low, middle), np.where(shown, middle, high)
    return high


def _first(holds: Callable[[int], bool]) -> int:
    """Return the least count at which something holds that then holds for all larger ones."""
    high = 1
    while not holds(high):
        high *= 4
    return bisect_left(range(high), True, key=holds)


def binomial_rows(mean: float, limit: float, delta: float, power: float = POWER) -> RowCounts:
    """Return the rows that Clopper and Pearson's bound needs for a rate.

    The chance of a pass is a saw: it falls with each row, and jumps whenever one more error is
    allowed. Its peaks and its troughs both rise, so only the teeth near `power` are enumerated.
    """
    spread = -ndtri(delta) * math.sqrt(limit * (1 - limit))
    spread += ndtri(power) * math.sqrt(mean * (1 - mean))
    roughly = math.ceil((spread / (limit - mean)) ** 2)
    if (roughly := max(roughly, fewest_rows(limit, delta))) > MOST_ROWS:
        return RowCounts(roughly, roughly)
    limit -= _ROUNDING

    def has_power(errors: int, allowed: int) -> bool:
        return bool(lower_tail(errors, _rows_to_allow(allowed, limit, delta), mean) >= power)

    first_peak = _first(lambda errors: has_power(errors, errors))
    last_trough = _first(lambda errors: has_power(errors, errors + 1))
    errors = np.arange(first_peak, last_trough + 2)
    starts = np.ceil(_rows_to_allow(errors, limit, delta))
    least = int(starts[(lower_tail(errors, starts, mean) >= power).argmax()])
    dips = starts[1:][lower_tail(errors[:-1], starts[1:] - 1, mean) < power]
    return RowCounts(least, int(dips.max(initial=least)))


def kl_rows(mean: float, limit: float, delta: float, power: float = POWER) -> int:
    """Return a number of rows from which on Hoeffding's kl bound has at least the power.

    It passes at any observed mean t with n·kl(t‖limit) ≥ log(1/δ). By the same inequality, the
    observed mean exceeds t with a chance of at most exp(-n·kl(t‖mean)).
    """
    seen = np.linspace(mean, limit, 10_000)[1:-1]

    def rows_for(chance: float, truth: float) -> np.ndarray:
        divergence = rel_entr(seen, truth) + rel_entr(1 - seen, 1 - truth)
        return np.asarray(-math.log(chance) / divergence.clip(1e-300))

    return math.ceil(np.maximum(rows_for(delta, limit), rows_for(1 - power, mean)).min())


def _two_values(mean: float, variance: float) -> tuple[np.ndarray, float]:
    """Return a column of a loss's two values, of which the second is 1, and the chance of that."""
    values = np.array([[mean - variance / (1 - mean)], [1.0]])
    return values, variance / (variance + (1 - mean) ** 2)


def betting_rows(
    mean: float, variance: float, limit: float, delta: float, power: float = POWER
) -> int:
    """Return a number of rows from which on the betting bound has at least the power, for any
    losses in [0, 1] with this mean and at most this variance.

    By Jensen's inequality, log E(limit) is at least log(w/41) + Σ g(x), where g is the mean log
    factor of w neighbouring stakes. Chernoff's bound on that sum needs the mean of exp(-s·g). Its
    third derivative is positive, so it is largest for losses that take two values, one of them 1
    (Bennett 1962).
    """
    values, of_one = _two_values(mean, variance)
    gains = np.log1p(-STAKES * values) - np.log1p(-STAKES * (limit - _ROUNDING))
    tilts, rows = _TILTS[:, None], 1e300
    for width in range(1, len(STAKES) + 1):
        usual, worst = np.lib.stride_tricks.sliding_window_view(gains, width, 1).mean(2)
        with np.errstate(all="ignore"):
            per_row = -np.log(
                (1 - of_one) * np.exp(-tilts * usual) + of_one * np.exp(-tilts * worst)
            )
            nats = tilts * math.log(len(STAKES) / width / delta) - math.log1p(-power)
            rows = (nats / per_row)[per_row > 0].min(initial=rows)
    return math.ceil(rows)


def variance_behind(mean: float, upper: float, rows: int, delta: float) -> float:
    """Return the variance of the two-valued losses of `betting_rows` that have this mean, and
    whose betting bound on so many rows is `upper`. It stands in for losses that were not kept."""
    low, high = 0.0, mean * (1 - mean)
    for _ in range(52):
        variance = (low + high) / 2
        values, of_one = _two_values(mean, variance)
        gains = np.log1p(-STAKES * values) - np.log1p(-STAKES * upper)
        wealth = np.logaddexp.reduce(rows * ((1 - of_one) * gains[0] + of_one * gains[1]))
        refuted = wealth >= math.log(len(STAKES) / delta)
        low, high = (variance, high) if refuted else (low, variance)
    return high
