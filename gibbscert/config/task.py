"""Declare the options that decide how the rows are read.

They stand apart from the other guarantees so that a change to those reads no rows again.
"""

import math
from typing import Annotated, Any

from pydantic import BeforeValidator

from gibbscert.config.values import Names, Section, setting, typed_number


def _tolerance(value: Any) -> float | str:
    """Return a typed tolerance as a positive number, or as text such as "10%" if it is relative."""
    text = str(value).strip()
    size = typed_number(text.removesuffix("%"))
    if not 0 < size < math.inf:
        raise ValueError("it should be a number above 0 such as 2500 or 2.5, or one such as 10%")
    return f"{size!r}%".replace(".0%", "%") if text.endswith("%") else size


Tolerance = Annotated[float | str, BeforeValidator(_tolerance)]  # absolute, or as "10%"


class Task(Section):
    """Holds the options that decide how the rows are read."""

    regression: bool = setting(
        False, "Treat the label as a number, and bound the mean absolute error."
    )
    tolerance: Tolerance | None = setting(
        None,
        "Bound the share of rows whose prediction is off by more than this, such as 5 or `10%` of "
        "the label. It implies `regression`.",
    )
    by: Names = setting(
        [], "Columns that define subgroups. Each measure is also bounded for each of their values."
    )
    against: str | None = setting(
        None,
        "A column of another model's predictions. The difference between the two models' errors "
        "is bounded.",
    )
