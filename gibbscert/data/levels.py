"""Find the levels of a categorical column, and which of them each cell means."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from gibbscert.base.errors import listed
from gibbscert.data.readers.cells import Cell

MOST_LEVELS = 100
BUCKETS = 8  # further inputs of a column, for the categories that its levels miss
OTHER = -1  # such a category, in a column without buckets
# pandas reads these as missing, so its frame has lost them.
LOST_IN_FRAMES = {"NA", "N/A", "n/a", "NaN", "nan", "-NaN", "-nan", "None", "NULL", "null", "<NA>"}
LOST_IN_FRAMES |= {"#N/A", "#NA", "#N/A N/A", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?")
_DAYS_AND_HOURS = re.compile(r"(-?\d{1,9}) days?,? \+?(\d\d?):(\d\d):(\d\d(\.\d+)?)")


def in_hours(cell: Cell) -> Cell:
    """Return a duration as a spreadsheet shows it, such as 28:00:00, and any other cell as it is.
    Python and pandas write durations in days, each in its own way."""
    if not (isinstance(cell, str) and (parts := _DAYS_AND_HOURS.fullmatch(cell))):
        return cell
    total = ((24 * int(parts[1]) + int(parts[2])) * 60 + int(parts[3])) * 60 + Decimal(parts[4])
    minutes, seconds = divmod(abs(total), 60)
    return f"{'-' * (total < 0)}{minutes // 60}:{minutes % 60:02}:{'0' * (seconds < 10)}{seconds:f}"


def is_duration(cell: Cell) -> bool:
    return bool(re.fullmatch(r"-?\d+(:\d\d){1,2}(\.\d+)?", str(in_hours(cell))))


def _level(cell: Cell) -> str:
    """Return a cell as the text of a level. 3.0 becomes 3, since pandas turns whole numbers into
    floats in a column with an empty cell."""
    text = str(cell)
    return text[:-2] if text.endswith(".0") and text[:-2].lstrip("-").isdigit() else text


def meaning(cell: Cell) -> str | Decimal:
    """Return a cell in a form that survives being read by another program, so that TRUE equals
    True, and 01 equals 1."""
    text = str(cell).casefold().removesuffix(" 00:00:00")
    return Decimal(text) if _PLAIN_NUMBER.fullmatch(text) else text


def key_of(cell: Cell) -> str:
    """Return the cell's `meaning` as text."""
    meant = meaning(cell)
    return f"{meant.normalize():f}" if isinstance(meant, Decimal) else meant


def vocabulary(values: Sequence[Cell]) -> list[str]:
    """Return the commonest levels, in an order that does not depend on how they are spelt. A value
    that only one row has is left out, since it may be private and the levels are exported with the
    network."""
    counts = Counter(_level(cell) for cell in values if cell not in ("", "#N/A"))
    return [level for level, count in counts.most_common(MOST_LEVELS) if count > 1]


def are_numbers(values: Sequence[Cell]) -> bool:
    """Return whether the categories are distinct numbers, which a tensor can hold as they are."""
    spelt = {_level(cell) for cell in values if cell != "" and cell not in LOST_IN_FRAMES}
    plain = all(isinstance(meaning(level), Decimal) for level in spelt)
    return bool(spelt) and plain and len(set(map(float, spelt))) == len(spelt)


def _by_value(cell: Cell, levels: Sequence[str]) -> float:
    if cell == "" or cell in LOST_IN_FRAMES:
        return np.nan
    meant = meaning(cell)
    return float(meant) if isinstance(meant, Decimal) else min(map(float, levels), default=0) - 1


def outside(codes: np.ndarray, column: Mapping[str, Any]) -> np.ndarray:
    """Return a mask of the codes that are neither empty nor one of the column's levels."""
    levels = column["levels"]
    known = list(map(float, levels)) if column.get("by_value") else range(len(levels))
    return np.asarray(~np.isin(codes, known) & ~np.isnan(codes))


def _missed(cell: Cell, column: Mapping[str, Any]) -> float:
    """Return the code of a category that is not a level: a bucket chosen by a hash of its meaning.

    A category that pandas reads as missing counts as empty, so that a file and its frame agree.
    """
    if not (buckets := column.get("buckets")):
        return OTHER
    if cell in LOST_IN_FRAMES:
        return np.nan
    digest = hashlib.sha256(key_of(cell).encode(errors="backslashreplace")).digest()
    return int(len(column["levels"]) + digest[0] % buckets)


def codes(
    values: Sequence[Cell], column: Mapping[str, Any], *, typed: bool
) -> tuple[np.ndarray, list[str]]:
    """Return each cell's code, and any warnings. The code is the cell's index in `levels`, a bucket
    past them, or NaN if it is empty. In a column `by_value`, it is the cell's number.

    A cell that is not a level stands for the only level with its meaning. Format 1 was certified
    without that rule, so its columns apply it only to typed numbers and truth values.
    """
    levels, name, warnings = column["levels"], column["name"], []
    if column.get("by_value"):
        numbers = {cell: _by_value(cell, levels) for cell in set(values)}
        return np.array([numbers[cell] for cell in values], float), []
    exact: dict[str, float] = {"": np.nan, **{level: k for k, level in enumerate(levels)}}
    alike = defaultdict(list)
    for k, level in enumerate(levels):
        alike[meaning(level)].append(k)

    lost = [level for level in levels if level in LOST_IN_FRAMES]
    if typed and lost and "" in values:
        taken = len(lost) == 1 and not column.get("empty_cells")
        exact[""] = exact[lost[0]] if taken else np.nan
        warnings.append(
            f"Column {name!r} has missing values, and pandas reads its level {listed(lost)} as "
            f"missing. They count as {repr(lost[0]) if taken else 'empty cells'}; to keep the two "
            "apart, pass the file itself."
        )

    doubtful: set[str] = set()

    def code(cell: Cell) -> float:
        """Return one cell's code, and note any levels that a typed value cannot tell apart."""
        cell, written = in_hours(cell) if column.get("in_hours") else cell, isinstance(cell, str)
        same = alike.get(meaning(cell), []) if column.get("by_meaning") or not written else []
        if len(same) > 1 and not written:
            doubtful.update(levels[k] for k in same)
        return exact.get(_level(cell), same[0] if len(same) == 1 else _missed(cell, column))

    known = {key: code(key[1]) for key in {(type(cell), cell) for cell in values}}
    if doubtful:
        warnings.append(
            f"Column {name!r} holds numbers or truth values, which cannot tell its levels "
            f"{listed(sorted(doubtful))} apart. Pass it as text."
        )
    return np.array([known[type(cell), cell] for cell in values], float), warnings
