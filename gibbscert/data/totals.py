"""Refuse a spreadsheet's row of totals, which is not an example."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from gibbscert.data.readers.cells import Cell, Cells
from gibbscert.data.readers.numbers import is_number, number

_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sum|summe|gesamt|average|mean):?")
FEWEST_SUMMED = 10  # rows; among fewer, the last may be the sum of the others by chance


def _sums_up(values: Sequence[Cell]) -> bool | None:
    """Return whether the last cell is the sum of the others, or None if it is not a number."""
    if not is_number(values[-1]):
        return None
    for mark in ".,":
        *above, last = (number(c, mark) if isinstance(c, str) else c for c in values)
        total = np.nansum([value or 0 for value in above])
        if last is not None and np.isclose(last, total, rtol=1e-3, atol=0):
            return True
    return False


def require_none(cells: Cells, label: str) -> None:
    """Refuse a row of totals among labelled rows, where it would pass for a class of its own."""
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
                "seems to be in a row of totals. Remove the row or, if that is a class, list the "
                "classes (--classes, or classes=).",
            )


def require_none_among_new(cells: Cells) -> None:
    """Refuse a row of totals in a table without classes, where it would pass for an example. The
    last row with anything in it is one if it holds sums, and either says so or holds too many for
    chance."""
    rows = reversed(range(len(cells.lines)))
    last = next((row for row in rows if any(column[row] != "" for column in cells.columns)), 0)
    columns = {name: cells.values(name)[: last + 1] for name in cells.names}
    numeric = [name for name, values in columns.items() if is_number(values[-1])]
    new = [name for name, values in columns.items() if values.count(values[-1]) == 1]
    sums = [name for name in numeric if name in new and _sums_up(columns[name])]
    if not sums:
        return
    worded = any(_TOTAL.fullmatch(str(columns[name][-1])) for name in new)
    many = last >= FEWEST_SUMMED and len(sums) > 1 and all(_sums_up(columns[n]) for n in numeric)
    if worded or many:
        problem = (
            "seems to be in a row of totals. Remove the row or, if it is an ordinary row, move it "
            "up."
        )
        raise cells.fault(sums[0], columns[sums[0]][-1], problem)
