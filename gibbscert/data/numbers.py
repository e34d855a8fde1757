"""Numbers in cells, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from gibbscert.data.cells import Cells

EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "–", "—", ".", "<na>"}
_GROUPING = " \u00a0\u202f\u2009'’"
_INFINITE = re.compile(r"[+-]?(inf|infinity|∞)", re.IGNORECASE)
_WITH_UNIT = re.compile(r"[-+(]?[$€£¥]?\s?-?\d[\d.,\s]*(%|[$€£¥)-]|\s[^\W\d]{1,4})?")


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{3}})+)"
    return re.compile(rf"[+−-]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+−-]?\d+)?")


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PYTHON = {
    mark: str.maketrans({mark: ".", "−": "-", **dict.fromkeys(other + _GROUPING)})
    for mark, other in (".,", ",.")
}


def number(cell: str, mark: str) -> float | None:
    """NaN for an empty cell, and None for one that is no number."""
    if _NUMBER[mark].fullmatch(cell):
        return float(cell.translate(_TO_PYTHON[mark]))
    return math.nan if cell.lower() in EMPTY else math.inf if _INFINITE.fullmatch(cell) else None


def looks_numeric(values: Sequence[str]) -> bool:
    """Whether numbers, with a unit or without, fill most of the cells that are not empty."""
    filled = [cell for cell in values if cell.lower() not in EMPTY][:5000]
    numeric = (
        number(cell, ".") is not None or number(cell, ",") is not None or _WITH_UNIT.fullmatch(cell)
        for cell in filled
    )
    return 2 * sum(map(bool, numeric)) > len(filled) or not filled


def _evidence(values: Iterable[str]) -> str | None:
    """The mark of the first cell that only one of the two can read."""
    for cell in values:
        if "." in cell or "," in cell:
            readable = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
            if len(readable) == 1:
                return readable[0]
    return None


def decimal_marks(
    cells: Cells, names: Sequence[str], given: str | None, known: Mapping[str, str]
) -> dict[str, str]:
    """By the column's own cells, else as `known`, else by other columns; 1,234 is ambiguous."""
    marks = {name: given or _evidence(cells.column(name)) or known.get(name) for name in names}
    shown = set(filter(None, marks.values()))
    for name in (name for name in names if marks[name] is None and len(shown) != 1):
        doubtful = "," if cells.delimiter != ";" and not shown else ",."
        for cell in cells.column(name):
            if (
                any(mark in cell for mark in doubtful)
                and number(cell, ".") is not None
                and cell != "."
            ):
                problem = (
                    "could have a decimal mark or a thousands mark. Set `decimal` to '.' or ','."
                )
                raise cells.fault(name, cell, problem)
    usual = shown.pop() if len(shown) == 1 else "."
    return {name: mark or usual for name, mark in marks.items()}


def numeric_column(cells: Cells, name: str, mark: str) -> np.ndarray:
    values = []
    for cell in cells.column(name):
        if (value := number(cell, mark)) is None:
            raise cells.fault(
                name,
                cell,
                f"is not a plain number with the decimal mark {mark!r}, but the column is numeric. "
                "Correct or empty the cell, or list the column under `categorical` or `drop`.",
            )
        if math.isinf(value):
            raise cells.fault(
                name, cell, "is infinite. Put a number there, or leave the cell empty."
            )
        values.append(value)
    return np.array(values)
