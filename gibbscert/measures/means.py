"""Define the measures with bounds on both sides: a score's mean, and two models' difference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gibbscert.base.errors import GibbscertError
from gibbscert.measures.decisions import Decisions
from gibbscert.measures.errors import Error, MeanError
from gibbscert.measures.measure import THRESHOLD, Measure, PerRow, Scope, Stored
from gibbscert.measures.outputs import Band


def range_in(scope: Scope) -> tuple[float, float]:
    """Return the least and the most that a row's value may be. Truth values need no `range`."""
    least, most = scope.options.get("range") or (0.0, 1.0)
    return least, most


def _check_within(name: str, limit: float, in_percent: bool, least: float, most: float) -> None:
    """Refuse a requirement's limit that is outside [least, most], or that is in percent where the
    measure is not a share."""
    if in_percent and most != 1:
        raise GibbscertError(f"require: {name} is in the value's units, and not in percent.")
    if not least <= limit <= most:
        raise GibbscertError(
            f"require: {name} lies between {least:g} and {most:g}, and {limit:g} does not. Check "
            "the limit, and the --range (range=) of a value. For percent, write a %."
        )


@dataclass(frozen=True, kw_only=True)
class InRange(Measure):
    """The mean of a number that lies between `least` and `most` on every row. A row's loss is its
    place in that range, counted from the end that is safe for the claim's side."""

    sides = ("at_most", "at_least")
    planned_by = "betting"

    least: float
    most: float

    def losses_of(self, numbers: np.ndarray) -> PerRow:
        """Return the losses of the rows' numbers. Only truth values give a 0-1 loss."""
        if numbers.dtype == bool and (self.least, self.most) == (0, 1):
            return PerRow(numbers if self.side == "at_most" else ~numbers)
        gaps = numbers - self.least if self.side == "at_most" else self.most - numbers
        return PerRow((gaps / (self.most - self.least)).clip(0.0, 1.0))

    def value_at(self, loss: float) -> float:
        start, end = (self.least, self.most) if self.side == "at_most" else (self.most, self.least)
        return start * (1 - loss) + end * loss

    def loss_at(self, value: float) -> float:
        gap = value - self.least if self.side == "at_most" else self.most - value
        return gap / (self.most - self.least)


class MeanValue(InRange):
    """The mean of any score that each row has, which stands in the place of its label."""

    name = "mean"
    needs = implied_by = "value"
    moved_by = ()
    parameters = ("least", "most")

    @classmethod
    def exists_in(cls, scope: Scope) -> bool:
        return bool(scope.options.get("value"))

    @classmethod
    def each(cls, scope: Scope, decisions: Decisions, stored: Sequence[Stored]) -> Sequence[Self]:
        least, most = range_in(scope)
        return [cls(chosen_side=side, least=least, most=most) for side in cls.sides]

    def per_row(self, decisions: Decisions) -> PerRow:
        return self.losses_of(decisions.y)

    @property
    def is_share(self) -> bool:
        return False

    def words(self, scope: Scope) -> str:
        return f"mean of {scope.options['value']!r}"

    def meaning(self, scope: Scope) -> str:
        return f"each row has a value from {self.least:g} to {self.most:g}"

    @classmethod
    def check_limit(cls, name: str, limit: float, in_percent: bool, scope: Scope) -> None:
        _check_within(name, limit, in_percent, *range_in(scope))

    @classmethod
    def check_gap(cls, name: str, limit: float, in_percent: bool, scope: Scope) -> None:
        least, most = range_in(scope)
        _check_within(name, limit, in_percent, 0.0, most - least)


@dataclass(frozen=True, kw_only=True)
class Difference(InRange):
    """This model's error, mean error or mean value, less another model's on the same rows.

    Where a row is in doubt, the upper bound takes this model's worse case and the other's better
    one, and the lower bound takes the reverse.
    """

    name = "difference"
    needs = implied_by = "against"
    moved_by = (THRESHOLD,)
    parameters = ("least", "most", "against", "of", "clip")
    counts_rows = False

    against: str  # the other model's column
    of: str  # the measure that is compared
    clip: float | None = None  # the clip, if the mean error is compared

    @classmethod
    def exists_in(cls, scope: Scope) -> bool:
        return bool(scope.options.get("against"))

    @classmethod
    def each(cls, scope: Scope, decisions: Decisions, stored: Sequence[Stored]) -> Sequence[Self]:
        """Return an instance for each side. It compares the mean value if the run has one, else the
        error, and else the clipped mean error."""
        of, most, clip, nats = Error.name, 1.0, None, 0.0
        if MeanValue.exists_in(scope):
            low, high = range_in(scope)
            of, most = MeanValue.name, high - low
        elif not Error.exists_in(scope):
            [own] = MeanError.each(scope, decisions, stored)
            of, most, clip, nats = own.name, own.clip, own.clip, own.nats
        other = scope.options["against"]
        return [
            cls(chosen_side=s, least=-most, most=most, against=other, of=of, clip=clip, nats=nats)
            for s in cls.sides
        ]

    def applies(self, scope: Scope, decisions: Decisions) -> bool:
        return Error().applies(scope, decisions)

    def _both(self, decisions: Decisions) -> tuple[Band, Band]:
        """Return the least and the most of each row's number, for this model and for the other."""
        outputs = decisions.outputs
        if outputs.against is None:
            raise GibbscertError(
                f"A requirement is about the difference from {self.against!r}, and these rows have "
                "no such column. Add it."
            )
        other = Band(*outputs.against.T)
        if self.of == MeanValue.name:
            return Band(outputs.y, outputs.y), other
        if self.clip:
            own = Band(decisions.least_distance, decisions.distance)
            return Band(*np.minimum(own, self.clip)), Band(*np.minimum(other, self.clip))
        if outputs.tolerance is not None:
            surely = decisions.surely_beyond(other.low, outputs.tolerance)
            other = Band(surely, other.high > outputs.tolerance)
        return Band(decisions.surely_wrong, decisions.wrong), other

    def per_row(self, decisions: Decisions) -> PerRow:
        own, other = self._both(decisions)
        pair = (own.high, other.low) if self.side == "at_most" else (own.low, other.high)
        return self.losses_of(np.subtract(*pair, dtype=float))

    @property
    def is_share(self) -> bool:
        return self.of == Error.name

    @property
    def other(self) -> str:
        """Return the other model's name. One that Python passed has only its argument's name."""
        return "the other model" if self.against == "against" else repr(self.against)

    def compared(self, scope: Scope) -> str:
        """Return the name of the measure that is compared, as it stands before a verb."""
        if self.of == MeanValue.name:
            own = f"mean of {scope.options['value']!r}"
        else:
            own = (MeanError(clip=self.clip) if self.clip else Error()).words(scope)
        return f"{own}{',' if ',' in own else ''}"

    def words(self, scope: Scope) -> str:
        return f"{self.compared(scope)} minus that of {self.other}"

    def meaning(self, scope: Scope) -> str:
        unit = ", in percentage points" if self.is_share else ""
        return f"on the same rows{unit}; below 0, {self.other} has the larger one"

    @classmethod
    def check_limit(cls, name: str, limit: float, in_percent: bool, scope: Scope) -> None:
        if MeanValue.exists_in(scope) or Error.exists_in(scope):
            low, high = range_in(scope)
            _check_within(name, limit, in_percent, low - high, high - low)
        else:
            MeanError.check_limit(name, abs(limit), in_percent, scope)
