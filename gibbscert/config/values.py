"""Define the kinds of value that config keys take, with their ranges."""

import math
import re
from contextlib import suppress
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from gibbscert.base import limits


def typed_number(value: Any) -> float:
    """Return the number that the user typed, or NaN if it is none.

    A percent sign divides by 100. A comma is a decimal mark, and a number such as 1,000, in which
    it may separate thousands, gives NaN.
    """
    text = str(value).strip()
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3} *%?", text):
        return math.nan
    text = text.replace(",", ".")
    try:
        return float(text.removesuffix("%").rstrip() + "e-2" * text.endswith("%"))
    except ValueError:
        return math.nan


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _no_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


def _variances(value: Any) -> Any:
    """Return a variance, or an array of them, as plain numbers. Each must be finite and ≥ 0."""
    with suppress(TypeError, ValueError):
        numbers = np.asarray(_no_flag(value), float)
        if numbers.size and ((numbers >= 0) & (numbers < np.inf)).all():
            return numbers.tolist()
    raise ValueError("should be a number of at least 0, or an array of such")


OneOrMore = BeforeValidator(_as_list)
Number = BeforeValidator(_no_flag)
Count = Annotated[int, Field(ge=1, le=limits.MOST_STEPS), Number]
Few = Annotated[int, Field(ge=1, le=limits.MOST_COPIES), Number]
Short = Field(max_length=limits.MOST_COPIES)
Widths = Annotated[list[Count], Short]
Names = Annotated[list[str], OneOrMore]
Positive = Annotated[float, Field(gt=0), Number]
Probability = Annotated[float, Field(gt=0, lt=1), Number]
Share = Annotated[float, Field(ge=0, lt=1), Number]
Beta = Annotated[float, Field(ge=0, le=1), Number]
Draws = Annotated[int, Field(ge=4, le=limits.MOST_STEPS)]
Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
Lambda = Annotated[float, Field(gt=0, lt=2, alias="lambda")]
PerWeight = Annotated[Any, AfterValidator(_variances)]
Variance = (
    Positive
    | Annotated[list[Positive], Field(min_length=1)]
    | Annotated[dict[str, PerWeight], Field(min_length=1)]
)
Function = Annotated[str, Field(pattern=r"^[\w.]+:\w+$")]
GIVEN_FUNCTION = "given:in_python"  # marks a map or a force that was passed to `certify`


def setting(default: Any, meaning: str) -> Any:
    """Return the field of a config key. A default of `...` makes the key required.

    The meaning goes into the JSON schema and the manual, and never into a run's settings.
    """
    return Field(default, description=meaning)


class Section(BaseModel):
    """Holds a group of config keys, and refuses any key that it does not declare."""

    model_config = ConfigDict(
        extra="forbid", populate_by_name=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    def as_json(self) -> dict[str, Any]:
        """Return the section as JSON. A nested section gives only its declared type's keys."""
        return self.model_dump(mode="json", by_alias=True)
