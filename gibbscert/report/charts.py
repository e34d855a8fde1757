"""Compute the geometry of the pages' charts, which charts.html draws as inline SVG.

A place is a percentage of a chart's width from the left, or of its height from the bottom.
"""

import math
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from gibbscert.certificate.claims import TradeOff, required_by, satisfies
from gibbscert.measures.catalogue import measure_in
from gibbscert.report import numbers
from gibbscert.report.wording import AnyCertificate, Interval

STEPS = 4  # the number of steps on an axis, before its ends are rounded outwards
WIDEST_BESIDE = 20  # letters in a name beside its bar; a longer one gets a line of its own


class Mark(NamedTuple):
    place: float
    label: str


class Axis(NamedTuple):
    """A linear scale between two round values."""

    low: float
    high: float
    ticks: list[Mark]

    @classmethod
    def covering(cls, values: Iterable[float], written: Callable[[float], str]) -> "Axis":
        """Return the axis that covers the values, with its ticks `written` as text."""
        values = list(values)
        least, largest = min(values), max(values)
        span = largest - least or abs(largest) or 1.0
        unit = 10.0 ** math.floor(math.log10(span / STEPS))
        step = unit * next(k for k in (1, 2, 2.5, 5, 10) if 1.001 * STEPS * k * unit >= span)
        first = math.floor(least / step + 1e-9)
        count = max(1, math.ceil(largest / step - 1e-9) - first)
        at = [float(f"{(first + k) * step:.12g}") for k in range(count + 1)]
        ticks = [Mark(round(100 * k / count, 2), written(each)) for k, each in enumerate(at)]
        return cls(at[0], at[-1], ticks)

    def place(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)


class Plot(NamedTuple):
    """A curve between two axes."""

    across: Axis
    up: Axis
    points: list[tuple[float, float]]  # as places

    @classmethod
    def of(cls, across: Axis, up: Axis, points: Iterable[Sequence[float]]) -> "Plot":
        return cls(across, up, [(across.place(x), up.place(y)) for x, y in points])


def trade_off(curve: TradeOff) -> Plot:
    """Return the plot of a trade-off, on axes from 0 that cover its chosen point too."""
    columns = zip([0.0, 0.0], *curve["points"], *filter(None, [curve["chosen"]]), strict=True)
    across, up = (Axis.covering(each, numbers.in_full) for each in columns)
    return Plot.of(across, up, curve["points"])


class Bar(NamedTuple):
    """An interval as places. Where a side has no bound, the bar runs to the end of the axis."""

    interval: Interval
    start: float
    end: float
    observed: float | None
    falls_short: bool  # whether it misses a requirement


class IntervalChart(NamedTuple):
    axis: Axis
    bars: list[Bar]
    limits: list[Mark]  # where the requirements' limits lie
    zero: float | None  # its place, if the measure may have either sign and no limit lies there


def width_of(text: str) -> float:
    """Return about how many small letters would take as much room as the text."""

    def width(sign: str) -> float:
        if unicodedata.east_asian_width(sign) in "WF":
            return 2.0
        return 1.5 if sign in "mwMW" else 1.2 if sign.isupper() else 1.0

    return sum(map(width, text))


def is_signed(interval: Interval) -> bool:
    """Return whether the measure may lie on either side of zero, as a difference may."""
    measure = measure_in(interval.claim)
    return measure.value_at(0.0) * measure.value_at(1.0) < 0


def interval_chart(certificate: AnyCertificate, intervals: Sequence[Interval]) -> IntervalChart:
    """Return the chart of several intervals of one measure, with the limits that are required."""
    claims = [claim for each in intervals for claim in each.claims]
    required = [each for each in certificate.get("requirements", ()) if required_by(each, claims)]
    limits = sorted({each["limit"] for each in required})
    written = numbers.share_in_full if measure_in(claims[0]).is_share else numbers.in_full
    signed = is_signed(intervals[0])
    values = [*limits, *([0.0] if signed else [])]
    for each in intervals:
        values += [v for v in (each.low, each.observed, each.high) if v is not None]
        if each.low is None or each.high is None:  # it reaches the best value that there is
            values.append(measure_in(each.claim).value_at(0.0))
    axis = Axis.covering(values, written)

    def bar(interval: Interval) -> Bar:
        """Return an interval's places on the axis, in percent, and whether it misses a requirement.
        An end without a bound lies at the edge."""
        low, observed, high = interval.low, interval.observed, interval.high
        judged = (
            satisfies(c, each) for each in required for c in required_by(each, interval.claims)
        )
        return Bar(
            interval,
            0.0 if low is None else axis.place(low),
            100.0 if high is None else axis.place(high),
            None if observed is None else axis.place(observed),
            not all(judged),
        )

    marks = [Mark(axis.place(limit), written(limit)) for limit in limits]
    zero = axis.place(0) if signed and 0 not in limits else None  # it would hide a limit's dashes
    return IntervalChart(axis, list(map(bar, intervals)), marks, zero)
