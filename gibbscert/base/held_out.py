"""Choose the rows that the hold-out method keeps out of training. Reports need their number too."""

from bisect import bisect_left

import numpy as np

from gibbscert.base.streams import Streams


def held_out_rows(n: int) -> int:
    """Return how many of n rows are held out: half of up to 191, 38% of 1,000, 26% of 10,000."""
    return int(n * min(0.5, 1.2 * n ** (-1 / 6)))


def rows_to_hold_out(held: int) -> int:
    """Return the size of the smallest table from which `held` rows are held out."""
    return bisect_left(range(2**62), held, key=held_out_rows)


def held_rows(n: int, seed: int) -> np.ndarray:
    """Return the indices of the held-out rows, a uniform choice among the n.

    It is made from raw bits, which are the same in every release of numpy, as `verify` needs.
    """
    lots = Streams(seed, "holdout", "split").generator().bit_generator.random_raw(n)
    return np.sort(np.argsort(lots, kind="stable")[: held_out_rows(n)])
