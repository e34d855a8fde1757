"""Warn of new rows on another scale than the certified ones. No prediction is changed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gibbscert.base.errors import listed

FACTOR = 10  # between the sizes of new and certified rows, from which they draw a warning
FEWEST_NUMBERS = 64  # fewer can be that far off by chance
FEWEST_ROWS = 5
FEWEST_DEAD_ROWS = 30
_NO_GUARANTEE = "The certificate says nothing of such rows."


def _sizes(x: np.ndarray) -> np.ndarray:
    """Return each row's largest magnitude, for a sample of the rows."""
    sample = x[:: max(1, len(x) // 1000)].astype(float)
    return np.asarray(np.abs(np.nan_to_num(sample.reshape(len(sample), -1))).max(1))


def _table_step(meta: Mapping[str, Any]) -> Mapping[str, Any] | None:
    return next((step for step in meta["preprocessing"] if step["kind"] == "table"), None)


def row_sizes(x: np.ndarray, meta: Mapping[str, Any]) -> list[float] | None:
    """Return the median and the maximum of the rows' largest magnitudes, to store with the network.
    Return None for tables, text and indices."""
    if any(step["kind"] in ("table", "text", "indices") for step in meta["preprocessing"]):
        return None
    return [float(np.median(_sizes(x))), float(_sizes(x).max())]


def _certified_sizes(meta: Mapping[str, Any]) -> list[float] | None:
    """Return the `row_sizes` that were stored with the network. Format 1 stored none, but a
    division by 255 shows that its rows were bytes."""
    bytes_ = {"kind": "affine", "centre": 0.0, "spread": 255.0} in meta["preprocessing"]
    return meta.get("row_sizes", [255.0, 255.0] if bytes_ else None)


def of_arrays(x: np.ndarray, meta: Mapping[str, Any]) -> list[str]:
    """Return a warning if new rows' values are far larger or smaller than the certified rows',
    which suggests another unit or scaling."""
    if not (certified := _certified_sizes(meta)) or x.size < FEWEST_NUMBERS:
        return []
    (usual, largest), new = certified, _sizes(x)
    if 0 < FACTOR * new.max() < usual or np.median(new) > FACTOR * largest > 0:
        return [
            f"These rows seem to be on another scale: their values reach {new.max():.4g}, and the "
            f"certified ones {largest:.4g}. {_NO_GUARANTEE}"
        ]
    return []


def _has_died(values: np.ndarray, column: Mapping[str, Any]) -> bool:
    """Return whether a column that varied when it was certified now has one value or none. `values`
    are its cells that are not empty."""
    return bool(column.get("varies")) and len(np.unique(values)) <= 1


def of_table(x: np.ndarray, meta: Mapping[str, Any]) -> list[str]:
    """Return warnings about the columns whose numbers are mostly clipped or all far smaller than
    they were, and about those that have stopped varying."""
    step = _table_step(meta)
    if step is None or len(x) < FEWEST_ROWS or x[0].size != len(step["columns"]):
        return []
    off, dead = [], []
    for column, cells in zip(step["columns"], x.reshape(len(x), -1).T, strict=True):
        values = cells[~np.isnan(cells)].astype(float)
        if len(x) >= FEWEST_DEAD_ROWS and _has_died(values, column):
            dead.append(column["name"])
            continue
        if "levels" in column or len(values) < FEWEST_ROWS:
            continue
        clipped = np.abs(values - column["centre"]) > step["clip"] * column["spread"]
        shrunk = 0 < FACTOR * np.abs(values).max() < abs(column["centre"]) - column["spread"]
        if clipped.mean() > 0.5 or shrunk:
            off.append(column["name"])
    said = ((off, "seem to be on another scale than before"), (dead, "are empty or hold one value"))
    return [f"The columns {listed(names)} {what}. {_NO_GUARANTEE}" for names, what in said if names]
