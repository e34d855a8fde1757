"""Compute the test-set bound, for a predictor that was fixed before it met the rows."""

import math
from bisect import bisect_left

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv, rel_entr

from gibbscert.bounds.kl import kl_upper

_SLACK = 1e-12  # covers the rounding error of the tail
# Near 1e-254 scipy's tail underflows to 0 at some counts, so below this Chernoff's bound stands in.
SMALLEST_TAIL = 1e-200


def lower_tail(errors: ArrayLike, rows: ArrayLike, p: float) -> np.ndarray:
    """Return the chance of so many errors or fewer, if each row is one with probability p. One
    that is too small to compute is replaced by an upper bound."""
    right = np.subtract(rows, errors)
    tail = np.where(right > 0, betainc(np.maximum(right, 1), np.add(errors, 1), 1 - p), 1.0)
    if (tail >= SMALLEST_TAIL).all():
        return tail
    nats = rel_entr(errors, np.multiply(rows, p)) + rel_entr(right, np.multiply(rows, 1 - p))
    return np.where(tail >= SMALLEST_TAIL, tail, np.exp(-nats))


def binomial_upper(errors: int, rows: int, delta: float) -> float:
    """Return the Clopper–Pearson bound: the p at which `errors` or fewer have probability δ.

    It is rounded up. scipy's inverse is far too small at some counts, such as 999 of 35,233, so it
    serves only as the first guess of a bisection.
    """
    if not (0 <= errors <= rows and 0 <= delta < 1):
        raise ValueError(f"there is no bound for {errors} errors in {rows} rows at δ = {delta}")
    if errors == rows or delta == 0:  # δ may have been divided until it underflowed
        return 1.0
    if delta < SMALLEST_TAIL:
        return kl_upper(errors / rows, -math.log(delta) / rows)
    low, high, guess = 0.0, 1.0, 1 - float(betaincinv(rows - errors, errors + 1, delta))
    tries = [each for each in (guess - _SLACK / 3, guess + _SLACK / 3) if 0 < each < 1]
    while high - low > _SLACK:
        middle = min(max(tries.pop(), low), high) if tries else (low + high) / 2
        unlikely = betainc(rows - errors, errors + 1, 1 - middle) <= delta
        low, high = (low, middle) if unlikely else (middle, high)
    return min(1.0, high + _SLACK)


def most_errors(rows: int, rate: float, delta: float) -> int | None:
    """Return the most errors that still certify a true rate of at most `rate`, or None if even
    zero errors do not.
    """
    too_many = bisect_left(range(rows), True, key=lambda k: bool(lower_tail(k, rows, rate) > delta))
    return too_many - 1 if too_many else None


def fewest_rows(rate: float, delta: float) -> int:
    """Return the smallest n at which zero errors certify `rate`."""
    return math.ceil(math.log(delta) / math.log1p(-rate))
