"""A trade-off in the coordinates of the report's drawing, which is 400 by 240."""

import math
from typing import NamedTuple

import numpy as np

from gibbscert.certificate.claims import TradeOff

WIDTH, HEIGHT = 400, 240


class Plot(NamedTuple):
    points: list[tuple[float, float]]
    chosen: tuple[float, float] | None
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def _ticks(largest: float) -> np.ndarray:
    """Round values from 0, the last of which covers `largest`."""
    largest = largest or 1.0
    unit = 10.0 ** math.floor(math.log10(largest / 5))
    step = unit * next(k for k in (1, 2, 5, 10) if 5.001 * k * unit >= largest)
    return np.asarray(step * np.arange(math.ceil(largest / step - 1e-9) + 1))


def plotted(curve: TradeOff) -> Plot:
    chosen = curve["chosen"]
    across, up = map(_ticks, np.max([*curve["points"], *filter(None, [chosen])], 0))

    def placed(x: float, y: float) -> tuple[float, float]:
        return round(WIDTH * x / across[-1], 1), round(HEIGHT * (1 - y / up[-1]), 1)

    return Plot(
        [placed(*point) for point in curve["points"]],
        placed(*chosen) if chosen else None,
        [(placed(x, 0)[0], f"{x:.4g}") for x in across],
        [(placed(0, y)[1], f"{y:.4g}") for y in up],
    )
