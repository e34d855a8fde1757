"""Read and scale the labels of a regression."""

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
    """Refuse times, which numpy would turn into counts of whichever unit they are stored in."""
    held = values.flat if values.dtype == object else values.flat[:1]
    if any(isinstance(value, _TIMES) for value in held):
        raise GibbscertError(f"{what} is {NEEDS_A_UNIT}")


def as_floats(values: np.ndarray, what: str) -> np.ndarray:
    """Return an array as floats, with NaN for what is missing. `what` names one of its values."""
    require_no_times(values, what)
    if values.dtype == object:
        from pandas import isna  # slow to import

        values = np.where(isna(values), np.nan, values)
    try:
        return values.astype(float)
    except (TypeError, ValueError) as error:
        raise GibbscertError(f"{what} must be a number ({error}).") from None


def numbers_in(cells: Cells, name: str, decimal: str | None, role: str) -> np.ndarray:
    """Return a column's numbers, with NaN for an empty cell. `role` says what it is for."""
    if isinstance(values := cells.values(name), np.ndarray):
        return values
    if levels.is_duration(first := next((cell for cell in values if cell != ""), "")):
        raise cells.fault(name, first, f"is {NEEDS_A_UNIT}")
    mark = numbers.decimal_marks(cells, [name], decimal, {}, decisive=True)[name]
    return numbers.numeric_column(cells, name, mark, f"is not a number, and {role} must be one.")


def in_table(cells: Cells, label: str, decimal: str | None) -> np.ndarray:
    """Return a regression's labels from the column `label`, refusing any that is not a finite
    number."""
    y = numbers_in(cells, label, decimal, "the label of a regression")
    if not np.isfinite(y).all():
        empty = cells.values(label)[int(np.isfinite(y).argmin())]
        raise cells.fault(label, empty, "is not a number. Fill in the label, or remove the row.")
    return y


def target_of(preprocessing_labels: np.ndarray, tolerance: float | str | None) -> dict[str, Any]:
    """Return a regression's scale and tolerance. A network's output z stands for centre + spread·z,
    fitted on the labels of the preprocessing rows. Without such rows, z stands for itself."""
    constants = (
        encoding.scaling(preprocessing_labels)
        if len(preprocessing_labels)
        else {"centre": 0.0, "spread": 1.0}
    )
    return {**constants, "tolerance": tolerance}
