"""The labels of a regression."""

import datetime
from typing import Any

import numpy as np

from gibbscert.base.errors import GibbscertError
from gibbscert.data import encoding, levels
from gibbscert.data.readers import numbers
from gibbscert.data.readers.cells import Cells

NEEDS_A_UNIT = (
    "a duration or a date, and a regression needs its unit. Give a number, such as hours, in the "
    "unit of `tolerance` and `clip`."
)
_TIMES = np.timedelta64, np.datetime64, datetime.timedelta, datetime.date, datetime.time


def require_no_times(values: np.ndarray, what: str) -> None:
    """numpy would turn each into a count of whichever unit it happens to be stored in."""
    held = values.flat if values.dtype == object else values.flat[:1]
    if any(isinstance(value, _TIMES) for value in held):
        raise GibbscertError(f"{what} is {NEEDS_A_UNIT}")


def numbers_in(cells: Cells, name: str, decimal: str | None, role: str) -> np.ndarray:
    """NaN for an empty cell. `role` says what the column is for."""
    if levels.is_duration(first := next((cell for cell in cells.values(name) if cell != ""), "")):
        raise cells.fault(name, first, f"is {NEEDS_A_UNIT}")
    mark = numbers.decimal_marks(cells, [name], decimal, {}, decisive=True)[name]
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
    require_no_times(y, f"{origin}: y")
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
