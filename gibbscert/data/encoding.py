"""Encode a table's cells as numbers. All that is fitted here sees only the preprocessing rows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gibbscert.data import levels, texts
from gibbscert.data.readers import numbers
from gibbscert.data.readers.cells import Cells

CLIP = 6.0  # standard deviations
SKEWED = 1.0  # the skewness from which a logarithm is tried
FEWEST_VALUES = 5  # with fewer values, a column's mean could reveal one of them
Column = dict[str, Any]


class Encoded(NamedTuple):
    x: np.ndarray
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()


def decimal_marks(
    cells: Cells, columns: Sequence[Mapping[str, Any]], given: str | None
) -> dict[str, str]:
    """Return the decimal mark of each numeric column. An ambiguous cell is read as in the training
    file."""
    numeric = [column["name"] for column in columns if not {"levels", "text"} & set(column)]
    known = {column["name"]: column["decimal"] for column in columns if "decimal" in column}
    return numbers.decimal_marks(cells, numeric, given, known)


def raw_rows(cells: Cells, columns: Sequence[Mapping[str, Any]], decimal: str | None) -> Encoded:
    """Return the table as raw rows. A number stays as it is, a category becomes its index in
    `levels` or else a bucket by its hash, and an empty cell becomes NaN."""
    for column in columns:
        cells.require_no_errors(column["name"])
    if columns[0].get("text"):
        return Encoded(texts.as_rows(cells.texts(columns[0]["name"])))
    marks, parts, warnings = decimal_marks(cells, columns, decimal), [], []
    for column in columns:
        name = column["name"]
        if name in marks:
            parts.append(numbers.numeric_column(cells, name, marks[name]))
        else:
            codes, doubts = levels.codes(cells.values(name), column, typed=not cells.delimiter)
            parts.append(codes)
            warnings += doubts
    return Encoded(np.stack(parts, 1), warnings)


def numeric_rows(cells: Cells, names: Sequence[str]) -> np.ndarray:
    """Return the columns as an unscaled array for a user's module, refusing any text. The array
    holds integers if every cell does."""
    for name in names:
        if (text := next((c for c in cells.values(name) if isinstance(c, str)), None)) is not None:
            mend = "Encode the column first, or let `gibbscert certify` read the table."
            raise cells.fault(name, text, f"is not a number, and a module takes numbers. {mend}")
    x = raw_rows(cells, [{"name": name} for name in names], None).x
    whole = all(isinstance(cell, int) for name in names for cell in cells.values(name))
    return x.astype(np.int64) if whole else x


def scaling(held_out: np.ndarray) -> dict[str, float]:
    """Return the mean and the standard deviation of the values that are not NaN, as `centre` and
    `spread`. The spread of equal values is their magnitude, or else 1."""
    known = held_out[~np.isnan(held_out)].astype(float)
    unit = float(np.abs(known).max(initial=0)) or 1.0  # keeps squares within the range of a float
    if not known.size or np.ptp(known / unit) == 0:
        return {"centre": float(known[0]) if known.size else 0.0, "spread": unit}
    return {
        "centre": float((known / unit).mean() * unit),
        "spread": float((known / unit).std() * unit),
    }


def _rounded(value: float, size: float) -> float:
    """Return `value` rounded at the second significant digit of `size`. Constants are exported with
    the network, so they must not reveal a row's value."""
    return round(float(value), 1 - math.floor(math.log10(abs(size)))) if size else float(value)


def _skewness(values: np.ndarray) -> float:
    spread = values.std()
    return float(abs((((values - values.mean()) / spread) ** 3).mean())) if spread else 0.0


def _bend(held_out: np.ndarray, constants: Mapping[str, float]) -> dict[str, float] | None:
    """Return the constants of a logarithmic transform, if the column is skewed and that makes it
    less so. The transform is sign(v)·log(1 + |v|) of v = (x - pivot)/unit, and its result has a
    centre and a spread of its own."""
    known = held_out[~np.isnan(held_out)].astype(float)
    centre, spread = constants["centre"], constants["spread"]
    if len(np.unique(known)) < 3 or _skewness(plain := known / spread - centre / spread) < SKEWED:
        return None
    pivot = np.median(plain)
    unit = np.median(np.abs(plain - pivot)[plain != pivot])
    bent = np.sign(plain - pivot) * np.log1p(np.abs(plain - pivot) / unit)
    if not _skewness(bent) < _skewness(plain):
        return None
    pivot, unit = centre + pivot * spread, unit * spread
    return {"pivot": _rounded(pivot, unit), "unit": _rounded(unit, unit), **scaling(bent)}


def _constants(held_out: np.ndarray, scale: bool) -> dict[str, Any]:
    """Return the `centre` and `spread` of a numeric column, fitted on its preprocessing rows, with
    a logarithmic transform as `bend` if it is skewed. Constants from very few values are rounded,
    so that they reveal none of them."""
    if not scale:
        return {"centre": 0.0, "spread": 1.0}
    constants = scaling(held_out)
    if np.count_nonzero(~np.isnan(held_out)) < FEWEST_VALUES:
        return {key: _rounded(value, value) for key, value in constants.items()}
    return {**constants, "bend": bend} if (bend := _bend(held_out, constants)) else constants


def table_step(columns: Sequence[Column], held_out: np.ndarray, scale: bool) -> dict[str, Any]:
    """Return a table's preprocessing step, fitted on the preprocessing rows `held_out`. An empty
    number is imputed with the centre, and a column with empty cells gains an input that marks
    them."""
    fitted = []
    for column, values in zip(columns, held_out.T, strict=True):
        constants = {} if "levels" in column else _constants(values, scale)
        commonest = np.unique(values, return_counts=True)[1].max()
        seen = {
            "flag_empty": bool(np.isnan(values).any()),
            "varies": bool(commonest <= len(values) / 2),
        }
        fitted.append({**column, **constants, **seen})
    return {"kind": "table", "columns": fitted, "clip": CLIP if scale else 1e30}
