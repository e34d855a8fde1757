"""Find columns whose distribution differs from that of the certified rows.

Such drift is a reason to look, and does not show that a bound has failed.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

CHANCE = 1e-3  # the most chance of reporting a drift in a batch that has none
NOTABLE = 0.1  # the share of the rows that must have moved
CONSTANT_BY_CHANCE = 1e-6  # the chance that a column held one value by itself


class Compared(NamedTuple):
    name: str
    before: np.ndarray  # NaN is empty
    now: np.ndarray
    ordered: bool


def _by_category(before: np.ndarray, now: np.ndarray) -> tuple[float, float]:
    """Return the total variation distance between two samples of categories, and the p-value of a
    χ² test. Values too rare for that test are pooled."""
    codes = np.unique(np.concatenate([before, now]), return_inverse=True)[1]
    smaller = min(len(before), len(now)) / len(codes)
    codes = np.where(np.bincount(codes)[codes] * smaller < 5, 0, codes + 1)
    counts = np.stack(
        [np.bincount(c, minlength=codes.max() + 1) for c in np.split(codes, [len(before)])]
    )
    counts = counts[:, counts.sum(0) > 0]
    expected = counts.sum(1, keepdims=True) * counts.sum(0) / len(codes)
    statistic = (np.maximum(np.abs(counts - expected) - 0.5, 0) ** 2 / expected).sum()
    moved = np.abs(counts[0] / len(before) - counts[1] / len(now)).sum() / 2
    return float(moved), float(chdtrc(max(1, counts.shape[1] - 1), statistic))


def _by_order(before: np.ndarray, now: np.ndarray) -> tuple[float, float]:
    """Return the Kolmogorov–Smirnov distance between two samples, and a bound on its p-value."""
    if not (len(before) and len(now)):
        return 0.0, 1.0
    places = np.concatenate([before, now])
    below = [np.searchsorted(np.sort(each), places, "right") / len(each) for each in (before, now)]
    moved = float(np.abs(below[0] - below[1]).max())
    return moved, float(2 * np.exp(-2 * moved**2 / (1 / len(before) + 1 / len(now))))


def _stopped_varying(before: np.ndarray, now: np.ndarray) -> str | None:
    """Return words that say that a column now holds only one value, or None if it still varies or
    if chance could explain that."""
    if len(np.unique(now)) > 1:
        return None
    empty = bool(np.isnan(now[0]))
    usual = (np.count_nonzero(np.isnan(before) if empty else before == now[0]) + 1) / (
        len(before) + 1
    )
    if usual ** (len(now) - 1) > CONSTANT_BY_CHANCE or len(now) < 5:
        return None
    return f"has stopped varying: {'it is empty' if empty else 'it holds one value'} in every row"


def _change(column: Compared, chance: float) -> str | None:
    """Return how a column has changed, in words, or None. A drift is reported only if its p-value
    is at most `chance` and it moves a notable share of the rows."""
    before, now = column.before.astype(float), column.now.astype(float)
    if constant := _stopped_varying(before, now):
        return constant

    def notable(moved: float, p: float) -> bool:
        return moved >= NOTABLE and p <= chance

    empty = np.isnan(before), np.isnan(now)
    if notable(*_by_category(*empty)):
        was, now_empty = (f"{each.mean():.0%}" for each in empty)
        return f"has drifted: it is empty in {now_empty} of the rows, against {was}"
    if not column.ordered:
        moved, p = _by_category(before, now)
        return (
            f"has drifted: {moved:.0%} of the rows would have to change their value"
            if notable(moved, p)
            else None
        )
    before, now = before[~empty[0]], now[~empty[1]]
    moved, p = _by_order(before, now)
    if not notable(moved, p):
        return None
    medians = f"its median is {np.median(now):.4g}, against {np.median(before):.4g}"
    return f"has drifted: {moved:.0%} of the rows or more have moved, and {medians}"


def changes(columns: Sequence[Compared]) -> Iterator[str]:
    for column in columns:
        if change := _change(column, CHANCE / (2 * len(columns))):
            yield f"{column.name[0].upper()}{column.name[1:]} {change}."
