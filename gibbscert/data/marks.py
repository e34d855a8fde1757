"""Digests by which a folder knows rows that it has certified before."""

import hashlib
from collections.abc import Sequence

import numpy as np

from gibbscert.data.columns import Column

MOST_MARKED, FEWEST_MARKED_VALUES = 20, 12
BANDS, BAND_WIDTH = 16, 6


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _could_be_any_tables(column: Column, codes: np.ndarray) -> bool:
    """As row numbers, a calendar or a column with few values could."""
    counts, steps = np.bincount(codes), np.diff(np.unique(column.values))
    balanced = counts.min() > 1 and np.ptp(counts) <= 1
    numbering = counts.max() == 1 and np.ptp(steps) == 0
    return bool(
        len(counts) < FEWEST_MARKED_VALUES or balanced or numbering or (np.diff(codes) >= 0).all()
    )


def _mixed(words: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        words = (words ^ (words >> np.uint64(shift))) * np.uint64(factor)
    return words


def row_digests(columns: Sequence[Column]) -> np.ndarray:
    rows = np.zeros(len(columns[0].values), np.uint64)
    for column in columns:
        rows = _mixed(rows ^ column.values.astype(np.float64).view(np.uint64))
    return rows


def sequence_digest(rows: np.ndarray) -> str:
    return _digest(rows.tobytes())


def _overlap_marks(columns: Sequence[Column]) -> list[str]:
    """MinHash in bands. Tables with a share J of all their rows in common have a mark in common
    with probability 1 - (1 - J⁶)¹⁶: 99% at J = 0.8, and 0.002% at 0.1.

    Where rows repeat, a new sample would have most of them too, so there are no marks.
    """
    rows = row_digests(columns)
    if len(np.unique(rows)) < 0.95 * len(rows):
        return []
    salts = _mixed(np.arange(1, BANDS * BAND_WIDTH + 1, dtype=np.uint64))
    least = np.array([_mixed(rows ^ salt).min() for salt in salts])
    return [_digest(band.tobytes()) for band in least.reshape(BANDS, BAND_WIDTH)]


def marks_of(columns: Sequence[Column], y: np.ndarray) -> list[str]:
    """Two tables share one if they hold the same rows, in another order, on another scale or with
    other columns beside them, or nearly the same rows. The first is of the table as it is."""
    marks = [_digest(b"".join(each.tobytes() for each in (y, *(c.values for c in columns))))]
    for column in columns:
        codes = column.codes() if len(marks) < 2 * MOST_MARKED else None
        if codes is not None and not _could_be_any_tables(column, codes):
            marks += [_digest(each.tobytes()) for each in (codes, np.sort(column.values))]
    return marks + _overlap_marks(columns)
