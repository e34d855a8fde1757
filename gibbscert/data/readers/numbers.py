"""Read the numbers in cells, with a decimal point or a decimal comma."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from gibbscert.data.readers.cells import Cell, Cells

EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "–", "—", ".", "<na>"}
_GROUPING = " \u00a0\u202f\u2009'’"
_INFINITE = re.compile(r"[+-]?(inf|infinity|∞)", re.IGNORECASE)
_DOTTED = re.compile(r"\d+(\. ?\d+){2,}[.\s\d]*")  # a date, a version or an address
_WITH_UNIT = re.compile(r"[-+(]?[$€£¥]?\s?-?\d[\d.,\s]*(%|[$€£¥)-]|\s(?P<word>[^\W\d]{1,4}))?")
MOST_NAMED_VALUES = 20  # such as "4 cyl" or "10%", that pass for categories if none is a number


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{3}})+)"
    return re.compile(rf"[+−-]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+−-]?\d+)?")


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_AS_IN_PYTHON = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_TO_PYTHON = {
    mark: str.maketrans({mark: ".", "−": "-", **dict.fromkeys(other + _GROUPING)})
    for mark, other in (".,", ",.")
}


def number(cell: str, mark: str) -> float | None:
    """Return the cell's number: NaN if it is empty, and None if it is not a number."""
    if mark == "." and _AS_IN_PYTHON.fullmatch(cell):  # most are, and this is faster
        return float(cell)
    if _NUMBER[mark].fullmatch(cell):
        return float(cell.translate(_TO_PYTHON[mark]))
    return math.nan if cell.lower() in EMPTY else math.inf if _INFINITE.fullmatch(cell) else None


def is_number(cell: Cell) -> bool:
    if not isinstance(cell, str):
        return not isinstance(cell, bool)
    return any(pattern.fullmatch(cell) for pattern in _NUMBER.values())


def _with_units(texts: set[str]) -> set[str]:
    """Return the texts that are a number and its unit. A unit follows several numbers, while each
    category of "1. Yes" and "2. No" has a word of its own."""
    found = [each for each in map(_WITH_UNIT.fullmatch, texts) if each]
    uses = Counter(each["word"] for each in found)
    shared = (each[0] for each in found if not each["word"] or uses[each["word"]] > 1)
    return {text for text in shared if not _DOTTED.fullmatch(text)}


def looks_numeric(values: Iterable[Cell]) -> bool:
    """Return whether numbers, with a unit or without, fill most of the cells that are not empty."""
    filled = (cell for cell in values if not isinstance(cell, str) or cell.lower() not in EMPTY)
    sample = list(islice(filled, 5000))
    others = [str(c) for c in sample if not (is_number(c) or _INFINITE.fullmatch(str(c)))]
    few = len(set(others)) <= min(MOST_NAMED_VALUES, len(sample) / 2)
    with_units = set() if few and len(others) == len(sample) else _with_units(set(others))
    return 2 * sum(text not in with_units for text in others) < len(sample) or not sample


def _written(cells: Cells, name: str) -> Iterator[str]:
    """Yield the column's text cells that hold a point or a comma. A typed number has no decimal
    mark."""
    texts = (cell for cell in cells.values(name) if isinstance(cell, str))
    return (cell for cell in texts if "." in cell or "," in cell)


def any_marks(cells: Cells, names: Sequence[str]) -> bool:
    return any(is_number(cell) for name in names for cell in _written(cells, name))


def _evidence(values: Iterable[str]) -> str | None:
    """Return the decimal mark of the first cell that only one of the two marks can read."""
    for cell in values:
        readable = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
        if len(readable) == 1:
            return readable[0]
    return None


def _shown_elsewhere(cells: Cells) -> set[str]:
    """Return the marks that the file's columns show, of those that hold nothing but numbers."""
    shown = set()
    for name in cells.names:
        texts = (cell for cell in cells.values(name) if isinstance(cell, str))
        mark = _evidence(_written(cells, name))
        if mark and all(number(cell, mark) is not None for cell in texts):
            shown.add(mark)
    return shown


def decimal_marks(
    cells: Cells,
    names: Sequence[str],
    given: str | None,
    known: Mapping[str, str],
    *,
    decisive: bool = False,
) -> dict[str, str]:
    """Return each column's decimal mark, as its own cells show it, or else the other `names`, or
    else the rest of the file.

    If nothing shows the mark, 1,234 is ambiguous. So is 1.234 between semicolons, and in a column
    whose scale is `decisive` for a bound it is ambiguous anywhere but between commas. The `known`
    marks of the training file stand in, unless a cell of this file contradicts one.
    """
    marks = {name: given or _evidence(_written(cells, name)) for name in names}
    if all(mark in (None, known.get(name, mark)) for name, mark in marks.items()):
        marks = {name: mark or known.get(name) for name, mark in marks.items()}
    shown = set(filter(None, marks.values()))
    if not shown and any_marks(cells, names):
        shown = _shown_elsewhere(cells)
    takes_point = cells.delimiter == "," if decisive else cells.delimiter != ";"
    doubtful = "," if takes_point and not shown else ",."
    for name in (name for name in names if marks[name] is None and len(shown) != 1):
        for cell in _written(cells, name):
            if any(mark in cell for mark in doubtful) and is_number(cell):
                problem = (
                    "could have a decimal mark or a thousands mark. Set `decimal` to '.' or ','."
                )
                raise cells.fault(name, cell, problem)
    usual = shown.pop() if len(shown) == 1 else "."
    return {name: mark or usual for name, mark in marks.items()}


def shown_mark(cells: Cells, names: Sequence[str], given: str | None) -> str | None:
    """Return the mark of the first of `names`, or else the file's, for reading new rows."""
    if any_marks(cells, names):
        return decimal_marks(cells, names, given, {})[names[0]]
    return shown.pop() if len(shown := _shown_elsewhere(cells)) == 1 else None


def numeric_column(cells: Cells, name: str, mark: str, problem: str | None = None) -> np.ndarray:
    """Return a column as floats, with NaN for an empty cell. A cell that is not a number is
    refused, with the words `problem` if the column is not an input."""
    values = []
    for cell in cells.values(name):
        if (value := number(cell, mark) if isinstance(cell, str) else float(cell)) is None:
            raise cells.fault(
                name,
                cell,
                problem
                or f"is not a plain number with the decimal mark {mark!r}, but the column is "
                "numeric. Correct or empty the cell or, when certifying, list the column under "
                "`categorical` or `drop`.",
            )
        if math.isinf(value):
            raise cells.fault(
                name, cell, "is infinite. Put a number there, or leave the cell empty."
            )
        values.append(value)
    return np.array(values)
