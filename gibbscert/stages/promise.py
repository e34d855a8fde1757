"""A rough certificate, for choosing between candidates.

It is kept apart from gibbscert.bounds, so that editing a bound cannot change a choice and re-run
every sampler.
"""

from statistics import harmonic_mean
from typing import NamedTuple

import numpy as np
from torch import Tensor

from gibbscert.models.potential import NetworkPotential
from gibbscert.runtime.devices import within_memory

_TILTS = np.geomspace(0.01, 20, 100)


def promise(error: float, complexity: float, n: int) -> float:
    """In Catoni's form."""
    budget = (max(complexity, 0) + np.log(100 * n)) / n
    return float((np.expm1(-_TILTS * error - budget) / np.expm1(-_TILTS)).min())


class Outlook(NamedTuple):
    value: float
    per_nat: float  # what one more nat of complexity would add


def outlook(potential: NetworkPotential, position: Tensor, complexity: float) -> Outlook:
    """Of a network on a path; for the balanced error, if the potential weights the classes."""
    risk = potential.risk
    logits = within_memory([risk], lambda: risk.logits(potential.geometry.weights(position)))[0]
    wrong, y = (logits.argmax(0) != risk.y).cpu().numpy(), risk.y.cpu().numpy()
    parts = [wrong] if risk.class_weights is None else [wrong[y == k] for k in np.unique(y)]
    error = float(np.mean([part.mean() for part in parts]))
    rows = round(len(parts) * harmonic_mean(map(len, parts)))  # that would give its variance
    value = promise(error, complexity, rows)
    return Outlook(value, promise(error, max(complexity, 0) + 1, rows) - value)
