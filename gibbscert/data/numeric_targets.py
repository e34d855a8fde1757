"""Compute the targets of a regression's network: each label, and how far off it may be."""

from collections.abc import Mapping
from typing import Any, overload

import numpy as np


@overload
def tolerances(y: np.ndarray, tolerance: float | str) -> np.ndarray: ...
@overload
def tolerances(y: np.ndarray, tolerance: None) -> None: ...
def tolerances(y: np.ndarray, tolerance: float | str | None) -> np.ndarray | None:
    """Return how far off each prediction may be. A tolerance in percent is relative to the
    magnitude of the label."""
    if isinstance(tolerance, str):
        return np.abs(y) * float(tolerance.removesuffix("%")) / 100
    return None if tolerance is None else np.full(len(y), float(tolerance))


def scaled(y: np.ndarray, target: Mapping[str, Any]) -> np.ndarray:
    """Return each label and its tolerance in the units of the network's output, as [rows, 2]."""
    widths = tolerances(y, target["tolerance"] or target["spread"])
    return np.stack([y - target["centre"], widths], 1) / target["spread"]
