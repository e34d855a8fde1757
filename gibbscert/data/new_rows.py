"""New rows, encoded as the certified ones were."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gibbscert.data import encoding, idx
from gibbscert.data.cells import Cells
from gibbscert.data.files import Arrays, checked_x, read_idx_pair, read_rows
from gibbscert.data.frames import from_frame
from gibbscert.errors import GibbscertError


def _check_columns(cells: Cells, names: list[str], meta: Mapping[str, Any]) -> None:
    missing = [name for name in names if cells.spelling(name) not in cells.names]
    known = set(map(cells.spelling, (*names, meta["label"], *meta["dropped"])))
    extra = [name for name in cells.names if name not in known]
    faults = [f"lacks the columns {missing[:10]}"] * bool(missing)
    faults += [f"has the unknown columns {extra[:10]}"] * bool(extra)
    if faults:
        raise GibbscertError(
            f"{cells.origin} {' and '.join(faults)}. Give the columns that the network was "
            "certified on, in any order."
        )


def encode(
    source: Any, meta: Mapping[str, Any], decimal: str | None = None, codec: str | None = None
) -> tuple[np.ndarray, list[str]]:
    """Raw rows from a file or a data frame, and notes on them. `meta` is the network's."""
    columns = meta["columns"]
    names = [column["name"] for column in columns or ()]
    rows: Cells | Arrays
    if isinstance(source, str | os.PathLike):
        test_files = read_idx_pair(Path(source), idx.TEST) if Path(source).is_dir() else None
        rows = test_files or read_rows(Path(source), names, codec)
    else:
        rows = from_frame(source, "The data frame")
    if isinstance(rows, Arrays) and columns is None:
        return checked_x(rows, any(step["kind"] == "table" for step in meta["preprocessing"])), []
    if isinstance(rows, Arrays) or columns is None:
        wanted = "a table with named columns" if columns else "arrays: an NPZ file with x"
        raise GibbscertError(f"{rows.origin} is of the wrong kind. This network takes {wanted}.")
    _check_columns(rows, names, meta)
    x = encoding.raw_rows(rows, columns, decimal)
    unknown = [
        f"Column {name!r} has {count} cells outside its vocabulary; they count as 'other'."
        for name, column, count in zip(names, columns, (x == -1).sum(0), strict=True)
        if "levels" in column and count
    ]
    return x, rows.notes + unknown
