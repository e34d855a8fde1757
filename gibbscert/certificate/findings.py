"""Collect the differences that `verify` finds, each named by its field."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from gibbscert.base.errors import GibbscertError

MOST = 40


def _shown(value: Any) -> str:
    text = f"{value:.10g}" if isinstance(value, float) else repr(value)
    return text if len(text) <= 90 else f"{text[:89]}…"


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


class Findings:
    """The distinct differences found so far, in the order in which they were found."""

    def __init__(self) -> None:
        self._found: dict[str, None] = {}

    def __bool__(self) -> bool:
        return bool(self._found)

    def lines(self) -> list[str]:
        found, rest = list(self._found), len(self._found) - MOST
        return found if rest <= 0 else [*found[:MOST], f"and {rest} more"]

    def add(self, difference: str) -> None:
        self._found[difference] = None

    def require(self, holds: object, difference: str) -> None:
        if not holds:
            self.add(difference)

    def differs(self, field: str, stated: Any, found: Any) -> None:
        self.add(f"{field}: stated {_shown(stated)}, recomputed {_shown(found)}")

    def same(self, field: str, stated: float, found: float, tolerance: float | None = None) -> None:
        """Compare two numbers. Without a `tolerance`, which is absolute, they may be in any unit,
        so even the smallest must agree in their first digits."""
        if tolerance is None:
            tolerance = min(1e-9, 1e-6 * abs(found))
        if not math.isclose(stated, found, rel_tol=1e-9, abs_tol=tolerance):
            self.differs(field, stated, found)

    def compare(self, field: str, stated: Any, found: Any) -> None:
        """Compare two JSON values down to their leaves, and record each difference."""
        if isinstance(stated, Mapping) and isinstance(found, Mapping):
            for key in {**stated, **found}:
                inner = f"{field}{key}" if field.endswith(" ") else f"{field}.{key}"
                self.require(key in stated, f"{inner}: it is missing")
                self.require(key in found, f"{inner}: nothing in the files gives it")
                if key in stated and key in found:
                    self.compare(inner, stated[key], found[key])
        elif isinstance(stated, list) and isinstance(found, list) and len(stated) == len(found):
            for index, pair in enumerate(zip(stated, found, strict=True)):
                self.compare(f"{field}[{index}]", *pair)
        elif _is_number(stated) and _is_number(found):
            self.same(field, stated, found)
        elif stated != found or _is_number(stated) != _is_number(found):
            self.differs(field, stated, found)

    @contextmanager
    def checking(self, what: str) -> Iterator[None]:
        """Record an error in the enclosed check as a finding, so that the other checks go on."""
        try:
            yield
        except GibbscertError as error:
            self.add(f"{what}: {error}")
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            self.add(f"{what}: a field is missing or malformed ({type(error).__name__}: {error})")
