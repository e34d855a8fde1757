"""A row that sums up the others, as spreadsheets have them, is no example."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from gibbscert.data.cells import Cell, Cells
from gibbscert.data.numbers import is_number, number

_SUM = re.compile(r"(?i)(grand |sub)?(totals?|sum|summe|gesamt):?")
_TOTAL = re.compile(rf"{_SUM.pattern}|(average|mean):?")
FEWEST_SUMMED = 5  # rows; among fewer, the last may be the sum of the others by chance


def _sums_up(values: Sequence[Cell]) -> bool | None:
    """Whether the last cell is the sum of the others; None if it is no number."""
    if not is_number(values[-1]):
        return None
    for mark in ".,":
        *above, last = (number(c, mark) if isinstance(c, str) else c for c in values)
        total = np.nansum([value or 0 for value in above])
        if last is not None and np.isclose(last, total, rtol=1e-3):
            return True
    return False


def require_none(cells: Cells, label: str) -> None:
    """It would pass for a class of its own."""
    labels = cells.texts(label)
    counts = Counter(labels)
    if len(counts) > len(labels) / 2:  # no classes at all, which has its own message
        return
    for row in (row for row, name in enumerate(labels) if counts[name] == 1):
        worded = (column for column in cells.columns if _TOTAL.fullmatch(str(column[row])))
        named = any(column.count(column[row]) == 1 for column in worded)
        last = row == len(labels) - 1
        if named or (last and set(map(_sums_up, cells.columns)) - {None} == {True}):
            raise cells.fault(
                label,
                labels[row],
                "seems to stand in a row of totals. Remove the row or, if that is a class, list "
                "the classes (--classes).",
            )


def require_none_among_new(cells: Cells, known: Collection[str]) -> None:
    """It would get a prediction. `known` are the words that stand for a category or a class."""
    problem = "seems to stand in a row of totals. Remove the row."
    for name, column in zip(cells.names, cells.columns, strict=True):
        last = str(column[-1])
        if _SUM.fullmatch(last) and last not in known and column.count(last) == 1:
            raise cells.fault(name, last, problem)
    numeric = [name for name in cells.names if is_number(cells.values(name)[-1])]
    if len(cells.lines) <= FEWEST_SUMMED or not all(_sums_up(cells.values(n)) for n in numeric):
        return
    outstanding = [n for n in numeric if cells.values(n).count(cells.values(n)[-1]) == 1]
    if len(outstanding) > 1:
        raise cells.fault(outstanding[0], cells.values(outstanding[0])[-1], problem)
