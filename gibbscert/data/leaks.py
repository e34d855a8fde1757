"""Columns that give the label away, and so may not be known when a prediction is needed."""

from collections.abc import Sequence

import numpy as np

from gibbscert.data.columns import Column

LEFT = 0.02  # of the errors of always guessing the majority class
FEWEST_ROWS = 50
MOST_WARNINGS = 3


def _errors(column: Column, y: np.ndarray) -> int:
    """Roughly, of the best rule on this column alone: one class for each value or, among numbers,
    for each of as many stretches as there are classes."""
    codes, classes = column.codes(), len(np.unique(y))
    if codes.max() >= len(y) / 5:  # so many values could name any labels
        if not column.numeric:
            return len(y)
        changes = np.count_nonzero(np.diff(y[np.lexsort((np.arange(len(y)), codes))]))
        return int(changes) - (classes - 1)
    pairs, counts = np.unique(np.stack([codes, y]), axis=1, return_counts=True)
    best = np.zeros(codes.max() + 1, int)
    np.maximum.at(best, pairs[0], counts)
    return len(y) - int(best.sum())


def leak_warnings(columns: Sequence[Column], y: np.ndarray) -> list[str]:
    """A table's only column is what the user means to predict from."""
    minority = len(y) - np.bincount(y).max()
    if len(columns) < 2 or len(y) < FEWEST_ROWS or minority < 10:
        return []
    return [
        f"Column {column.name!r} alone gives the label away. If it follows from the label or from "
        "the order of the rows, the certificate will not carry over to new rows: list it under "
        "`drop`."
        for column in columns
        if _errors(column, y) <= LEFT * minority
    ][:MOST_WARNINGS]
