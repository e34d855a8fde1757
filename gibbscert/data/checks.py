"""Warn of duplicate rows, and of columns that are IDs, free text or a leak of the label."""

import re
from collections.abc import Sequence

import numpy as np

from gibbscert.data.columns import Column
from gibbscert.data.readers.cells import Cells
from gibbscert.data.readers.numbers import looks_numeric

MOST_WARNINGS = 10
FEWEST_IDS = 20
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|index|key)$|^unnamed)|[a-z](Id|ID)$")

LEFT = 0.02  # a column leaks if it leaves at most this share of the majority guess's errors
FEWEST_ROWS = 50  # with fewer rows, no leak is looked for
MOST_LEAKS = 3


def is_named_like_an_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def id_columns(cells: Cells, names: Sequence[str]) -> list[str]:
    """Return the columns that look like IDs. Such a column has a distinct value in nearly every
    row, and holds short texts, counts the rows or is named like an ID."""
    found = []
    for name in names:
        values = [cell for cell in cells.texts(name) if cell]
        distinct = set(values)
        if len(distinct) < max(FEWEST_IDS, 0.95 * len(values)) or _is_prose(values):
            continue
        if all(re.fullmatch(r"\d+(\.0)?", cell) for cell in distinct):
            counting = np.ptp([float(cell) for cell in values]) < 2 * len(values)
            found += [name] if counting or _ID_NAME.search(name) else []
        elif not looks_numeric(values):
            dated = any(re.fullmatch(r"[-+−\d.,eE\s]+", cell) for cell in distinct)
            found += [name] if _ID_NAME.search(name) or not dated else []
    return found


def _is_prose(values: Sequence[str]) -> bool:
    sample = values[:: max(1, len(values) // 200)]
    wordy = {cell for cell in sample if cell.count(" ") >= 3}
    return len(wordy) > max(10, len(sample) / 2)


def duplicate_warnings(rows: Sequence[object]) -> list[str]:
    """Return a warning if any rows are equal. `rows` has equal keys for equal rows."""
    if not (repeats := len(rows) - len(set(rows))):
        return []
    return [
        f"{repeats} of {len(rows)} rows are duplicates of another row; all were kept. "
        "If they are copies and not separate observations, they are dependent and the certificate "
        "is void: remove them, or have --unique (unique=True) do so."
    ]


def column_warnings(cells: Cells, names: Sequence[str]) -> list[str]:
    """Return warnings about input columns that look like an ID or like free text."""
    prose = [name for name in names if _is_prose(cells.texts(name))]
    keys = [name for name in names if _ID_NAME.search(name) and len(set(cells.values(name))) > 20]
    return [
        *(
            f"Column {name!r} looks like an ID. If it follows the order of the rows or of the "
            "classes, the certificate will not carry over to new rows: list it under `drop`."
            for name in keys[:MOST_WARNINGS]
        ),
        *(
            f"Column {name!r} looks like free text, and is taken for categories. With --text or "
            "data.text, a pretrained encoder reads it."
            for name in prose[:MOST_WARNINGS]
        ),
    ]


def _errors(column: Column, y: np.ndarray) -> int:
    """Return roughly the errors of the best rule on this column alone: one class for each value or,
    among numbers, for each of as many stretches as there are classes."""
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
    """Return a warning for each column that gives the label away, and so may not be known when a
    prediction is needed. A table's only column is what the user means to predict from."""
    minority = len(y) - np.bincount(y).max()
    if len(columns) < 2 or len(y) < FEWEST_ROWS or minority < 10:
        return []
    return [
        f"Column {column.name!r} alone gives the label away. If it follows from the label or from "
        "the order of the rows, the certificate will not carry over to new rows: list it under "
        "`drop`."
        for column in columns
        if _errors(column, y) <= LEFT * minority
    ][:MOST_LEAKS]
