"""Read the argument `by`, which names the subgroups, of the Python functions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gibbscert.base.errors import GibbscertError, suggestion
from gibbscert.data.dataset import Subgroups
from gibbscert.data.readers.cells import Cell
from gibbscert.data.readers.frames import as_pandas, from_frame
from gibbscert.data.subgroups import subgroups_among


def _column(x: Any, name: Any) -> Any:
    """Return the column `name` of the frame `x`, or raise an error that says how to pass `by`."""
    if not isinstance(x, pd.DataFrame):
        raise GibbscertError(
            f"by: the rows have no named columns. Pass the values, as by={{{name!r}: values}}."
        )
    if name not in x.columns:
        hint = suggestion(str(name), map(str, x.columns))
        raise GibbscertError(f"by: there is no column {name!r}. {hint}")
    return x[name]


def column_names(by: Any, x: Any, rows: int) -> list[Any] | None:
    """Return the names of columns that `by` holds, or None if it holds the rows' values."""
    if by is None or np.isscalar(by):
        return [] if by is None else [by]
    if isinstance(by, np.ndarray) and by.ndim == 1 and set(by) <= set(getattr(x, "columns", ())):
        by = by.tolist()
    return list(by) if isinstance(by, list | tuple | pd.Index) and len(by) != rows else None


def cells_given(by: Any, x: Any, rows: int) -> dict[str, Sequence[Cell]]:
    """Return the cells of each column in `by`, which holds names of a frame's columns, a value for
    each row, or such values by name."""
    by, x = as_pandas(by), as_pandas(x)
    if (names := column_names(by, x, rows)) is not None:
        by = {name: _column(x, name) for name in names}
    elif not isinstance(by, Mapping | pd.DataFrame):
        by = {getattr(by, "name", None) or "subgroup": by}
    found: dict[str, Sequence[Cell]] = {}
    for name, given in by.items():
        if (values := np.asarray(given, object)).shape != (rows,):
            raise GibbscertError(
                f"by: {name!r} has the shape {list(values.shape)}. Give one value for each row."
            )
        [found[str(name)]] = from_frame(pd.DataFrame({"by": values}), "by").columns
    return found


def subgroups_given(by: Any, x: Any, rows: int) -> dict[str, Subgroups]:
    return {name: subgroups_among(name, cells) for name, cells in cells_given(by, x, rows).items()}
