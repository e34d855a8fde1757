"""What a regression's network is to hit: each label, and how far off it may be."""

from collections.abc import Mapping
from typing import Any, overload

import numpy as np


@overload
def tolerances(y: np.ndarray, tolerance: float | str) -> np.ndarray: ...
@overload
def tolerances(y: np.ndarray, tolerance: None) -> None: ...
def tolerances(y: np.ndarray, tolerance: float | str | None) -> np.ndarray | None:
    """How far off each prediction may be. One in percent is of the label's size."""
    if isinstance(tolerance, str):
        return np.abs(y) * float(tolerance.removesuffix("%")) / 100
    return None if tolerance is None else np.full(len(y), float(tolerance))


def scaled(y: np.ndarray, target: Mapping[str, Any]) -> np.ndarray:
    """[rows, 2]: each label and its tolerance in the units of the network's output."""
    widths = tolerances(y, target["tolerance"] or target["spread"])
    return np.stack([y - target["centre"], widths], 1) / target["spread"]
