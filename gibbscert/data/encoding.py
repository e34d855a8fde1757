"""Columns as numbers. All that is fitted here sees the held-out slice alone."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gibbscert.data import numbers
from gibbscert.data.cells import Cells

MOST_LEVELS = 100
CLIP = 6.0  # standard deviations
Column = dict[str, Any]


def _level(cell: str) -> str:
    """A code such as 3 becomes 3.0 when pandas meets an empty cell in its column."""
    return cell[:-2] if cell.endswith(".0") and cell[:-2].lstrip("-").isdigit() else cell


def vocabulary(values: Sequence[str]) -> list[str]:
    counts = Counter(_level(cell) for cell in values if cell)
    return sorted(sorted(counts, key=lambda level: (-counts[level], level))[:MOST_LEVELS])


def decimal_marks(
    cells: Cells, columns: Sequence[Mapping[str, Any]], given: str | None
) -> dict[str, str]:
    """Of the numeric columns. In a text file, a doubtful cell is read as in the training file."""
    numeric = [column["name"] for column in columns if "levels" not in column]
    known = {column["name"]: column["decimal"] for column in columns if "decimal" in column}
    return numbers.decimal_marks(cells, numeric, given, known if cells.unit == "line" else {})


def raw_rows(cells: Cells, columns: Sequence[Mapping[str, Any]], decimal: str | None) -> np.ndarray:
    """A number as it is; a category as its place in `levels`, or else -1; empty as NaN."""
    marks, parts = decimal_marks(cells, columns, decimal), []
    for column in columns:
        name = column["name"]
        if name in marks:
            parts.append(numbers.numeric_column(cells, name, marks[name]))
        else:
            codes = {"": np.nan, **{level: k for k, level in enumerate(column["levels"])}}
            parts.append(
                np.array([codes.get(_level(cell), -1) for cell in cells.column(name)], float)
            )
    return np.stack(parts, 1)


def scaling(held_out: np.ndarray) -> dict[str, float]:
    known = held_out[~np.isnan(held_out)].astype(float)
    unit = float(np.abs(known).max(initial=0)) or 1.0  # keeps squares within the range of a float
    if not known.size or np.ptp(known / unit) == 0:
        return {"centre": float(known[0]) if known.size else 0.0, "spread": unit}
    return {
        "centre": float((known / unit).mean() * unit),
        "spread": float((known / unit).std() * unit),
    }


def table_step(columns: Sequence[Column], held_out: np.ndarray, scale: bool) -> dict[str, Any]:
    """An empty number takes the centre. A column with empty cells gains an input marking them."""
    fitted = []
    for column, values in zip(columns, held_out.T, strict=True):
        constants = scaling(values) if scale else {"centre": 0.0, "spread": 1.0}
        flag = {"flag_empty": bool(np.isnan(values).any())}
        fitted.append({**column, **({} if "levels" in column else constants), **flag})
    return {"kind": "table", "columns": fitted, "clip": CLIP if scale else 1e30}
