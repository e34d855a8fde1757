"""Which rows the hold-out method keeps out of training. The report needs their number too."""

from bisect import bisect_left

import numpy as np

from gibbscert.base.streams import Streams


def held_out_rows(n: int) -> int:
    """Half of up to 191 rows, and then a falling share: 38% of 1,000 and 26% of 10,000."""
    return int(n * min(0.5, 1.2 * n ** (-1 / 6)))


def rows_to_hold_out(held: int) -> int:
    """The size of a table from which so many are held out."""
    return bisect_left(range(2**62), held, key=held_out_rows)


def held_rows(n: int, seed: int) -> np.ndarray:
    """A uniform choice. Every release of numpy gives the same raw bits, as `verify` needs."""
    lots = Streams(seed, "holdout", "split").generator().bit_generator.random_raw(n)
    return np.sort(np.argsort(lots, kind="stable")[: held_out_rows(n)])
