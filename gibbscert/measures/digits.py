"""Allow for scores that float32 or a text file has rounded, and shorten thresholds for typing.

A threshold is rounded by its own size alone. Were it placed in the gap between two rows' scores, it
would depend on both, and the other bounds are corrected for the choice of one row.
"""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

import numpy as np
from numpy.typing import ArrayLike

DIGITS = 6  # as `%g` and `%f` write a number; float32 keeps a little more
SMALLEST_PLACE = -37  # float32 may take anything smaller for 0


def _last_place(values: ArrayLike, digits: int) -> np.ndarray:
    """Return the exponent of the last digit that is kept. From 0.001 to 1, that is a decimal."""
    sizes = np.nan_to_num(np.abs(values), posinf=1.0).clip(10.0**SMALLEST_PLACE)
    leading = np.floor(np.log10(sizes))
    leading = np.where((leading >= -3) & (leading < 0), -1, leading)
    return np.maximum(leading + 1 - digits, SMALLEST_PLACE)


def margin(scores: np.ndarray, digits: int) -> np.ndarray:
    """Return a whole unit of each score's last digit. Half of it covers the rounding to text, and
    the other half covers float32, for the score and for the threshold."""
    if scores.shape[1:] == (2,):  # one may have been computed as 1 minus the other
        scores = np.abs(np.nan_to_num(scores, neginf=0)).max(1, keepdims=True)
    return np.where(scores == 0, 0.0, 10.0 ** _last_place(scores, digits))


def shortened(threshold: float, digits: int | None, *, up: bool = False) -> float:
    """Return the threshold rounded down, or up. Without `digits` it stays as it is."""
    if digits is None:
        return threshold
    unit = Decimal(1).scaleb(int(_last_place(threshold, digits)))
    rounding = ROUND_CEILING if up else ROUND_FLOOR
    return float(Decimal(repr(threshold)).quantize(unit, rounding, Context(2 * digits))) + 0.0


def widened(length: float) -> float:
    """Return an interval's radius or margin as it is printed: rounded up to a few digits."""
    return shortened(length, DIGITS, up=True)
