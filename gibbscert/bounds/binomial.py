"""The test-set bound, for a predictor that was fixed before it met the rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_SLACK = 1e-12  # covers the rounding error of the tail


def binomial_upper(errors: int, rows: int, delta: float) -> float:
    """The p at which `errors` or fewer have probability δ (Clopper and Pearson), rounded up.

    By bisection, since scipy's own inverse is far too small at some counts, such as 999 of 35,233.
    """
    from scipy.stats import binom  # it takes a second, which most jobs need not spend

    if errors >= rows:
        return 1.0
    low, high = 0.0, 1.0
    while high - low > _SLACK:
        middle = (low + high) / 2
        unlikely = binom.cdf(errors, rows, middle) <= delta
        low, high = (low, middle) if unlikely else (middle, high)
    return min(1.0, high + _SLACK)


class ClassBound(NamedTuple):
    rows: int
    errors: int
    value: float


def class_bounds(y: np.ndarray, wrong: np.ndarray, classes: int, delta: float) -> list[ClassBound]:
    """They hold all at once: given the labels, each class has independent rows, and takes δ/K."""
    rows, errors = (np.bincount(each, minlength=classes).tolist() for each in (y, y[wrong]))
    return [
        ClassBound(count, missed, binomial_upper(missed, count, delta / classes))
        for count, missed in zip(rows, errors, strict=True)
    ]


def balanced(bounds: Sequence[ClassBound]) -> float:
    """The mean of the bounds. Bounding the mean of the error rates would be too small."""
    return float(np.mean([bound.value for bound in bounds]))
