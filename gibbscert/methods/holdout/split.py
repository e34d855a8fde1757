"""The rows that are kept out of training."""

import numpy as np

from gibbscert.base.held_out import held_out_rows
from gibbscert.base.streams import Streams


def held_rows(n: int, seed: int) -> np.ndarray:
    """A uniform choice. Every release of numpy gives the same raw bits, as `verify` needs."""
    lots = Streams(seed, "holdout", "split").generator().bit_generator.random_raw(n)
    return np.sort(np.argsort(lots, kind="stable")[: held_out_rows(n)])
