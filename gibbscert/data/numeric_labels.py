"""The labels of a regression."""

from typing import Any

import numpy as np

from gibbscert.base.errors import GibbscertError
from gibbscert.data import encoding
from gibbscert.readers import numbers
from gibbscert.readers.cells import Cells


def numbers_in(cells: Cells, name: str, decimal: str | None, role: str) -> np.ndarray:
    """NaN for an empty cell. `role` says what the column is for."""
    mark = numbers.decimal_marks(cells, [name], decimal, {})[name]
    return numbers.numeric_column(cells, name, mark, f"is no number, and {role} must be one.")


def in_table(cells: Cells, label: str, decimal: str | None) -> np.ndarray:
    y = numbers_in(cells, label, decimal, "the label of a regression")
    if np.isnan(y).any():
        empty = cells.values(label)[int(np.isnan(y).argmax())]
        raise cells.fault(label, empty, "is no number. Fill in the label, or remove the row.")
    return y


def in_array(y: np.ndarray | None, rows: int, origin: str) -> np.ndarray:
    if y is None or y.shape not in ((rows,), (rows, 1)):
        found = "there is no y" if y is None else f"y has the shape {list(y.shape)}"
        raise GibbscertError(f"{origin}: there are {rows} rows, and {found}. Give one number each.")
    try:
        y = y.ravel().astype(float)
    except (TypeError, ValueError) as error:
        raise GibbscertError(f"{origin}: a regression needs numbers as labels ({error}).") from None
    if not np.isfinite(y).all():
        place = np.isfinite(y).argmin()
        raise GibbscertError(f"{origin}: y[{place}] is {y[place]}. Put a number there.")
    return y


def target_of(of_slice: np.ndarray, tolerance: float | str | None) -> dict[str, Any]:
    """A network's output z stands for centre + spread·z. Without a slice it stands for itself."""
    constants = encoding.scaling(of_slice) if len(of_slice) else {"centre": 0.0, "spread": 1.0}
    return {**constants, "tolerance": tolerance}
