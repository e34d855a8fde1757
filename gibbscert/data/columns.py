"""Represent a table or an array as columns of numbers, for the checks that compare its rows."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gibbscert.data.levels import LOST_IN_FRAMES, meaning
from gibbscert.data.readers import numbers
from gibbscert.data.readers.cells import Cell, Cells

MOST_COMPARED = 200  # columns; of a wider table, the ends and an even sample


class Column(NamedTuple):
    name: str
    values: np.ndarray  # NaN is empty. Equal texts have equal numbers, whose order means nothing
    numeric: bool

    def on(self, rows: np.ndarray) -> "Column":
        return self._replace(values=self.values[rows])

    def codes(self) -> np.ndarray:
        """Return the rank of each row's value among the distinct ones; empty cells come last."""
        return np.unique(self.values, return_inverse=True)[1]


def _stand_in(cell: Cell) -> float:
    if cell == "" or cell in LOST_IN_FRAMES:
        return np.nan
    text = str(meaning(cell)).encode(errors="backslashreplace")
    return int.from_bytes(hashlib.sha256(text).digest()[:6])


def stand_ins(values: Sequence[Cell]) -> np.ndarray:
    """Return a number for each cell: a hash of its `meaning`, or NaN if it is empty."""
    known = {cell: _stand_in(cell) for cell in set(values)}
    return np.array([known[cell] for cell in values], float)


def _as_written(cell: Cell) -> float:
    text = re.sub(r"^(-?\d+)\.0$", r"\1", str(cell)).encode(errors="backslashreplace")
    return int.from_bytes(hashlib.sha256(text).digest()[:6])


def exact_stand_ins(values: Sequence[Cell]) -> np.ndarray:
    """Return a number for each cell: a hash of its text. Only spellings such as 7 and 7.0 share
    one."""
    known = {cell: _as_written(cell) for cell in set(values)}
    return np.array([known[cell] for cell in values], float)


def column_of(name: str, values: Sequence[Cell]) -> Column:
    """Return the cells as a `Column`, which is numeric if one of the two decimal marks reads every
    cell as a number."""
    distinct = set(values)
    for mark in ".,":
        read = {c: numbers.number(c, mark) if isinstance(c, str) else float(c) for c in distinct}
        if None not in read.values() and not any(abs(v or 0) > 2**53 for v in read.values()):
            return Column(name, np.array([read[cell] for cell in values], float) + 0, True)
    return Column(name, stand_ins(values), False)


def compared(count: int) -> list[int]:
    """Return the indices of the columns that are compared, out of `count`: the first and last 20,
    and an evenly spaced sample."""
    ends = [*range(min(count, 20)), *range(max(0, count - 20), count)]
    even = np.linspace(0, count - 1, min(count, MOST_COMPARED), dtype=int)
    return sorted({*ends, *even.tolist()})


def columns_of(cells: Cells, names: Sequence[str]) -> list[Column]:
    return [column_of(names[k], cells.values(names[k])) for k in compared(len(names))]


def array_columns(x: np.ndarray, names: Sequence[str] | None = None) -> list[Column]:
    flat = x.reshape(len(x), -1)
    places = compared(flat.shape[1])
    return [Column(names[k] if names else f"x{k}", flat[:, k] + 0.0, True) for k in places]


def row_codes(keys: Iterable[object]) -> np.ndarray:
    """Return a whole number for each row's key, such that equal keys get equal numbers."""
    seen: dict[object, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys])
