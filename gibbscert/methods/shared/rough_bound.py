"""Compute a rough certificate, for choosing between candidates.

It is kept apart from gibbscert.bounds, so that editing a bound cannot change a choice and re-run
every sampler.
"""

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from gibbscert.nn.compute.backends.autograd import Risk

_TILTS = np.geomspace(0.01, 20, 100)


def rough_bound(error: ArrayLike, complexity: ArrayLike, n: float) -> np.ndarray:
    """Return a bound in Catoni's form, for each pair of an error and a complexity."""
    budget = (np.maximum(complexity, 0) + np.log(100 * n)) / n
    exponents = np.multiply.outer(error, _TILTS) + budget[..., None]
    return np.asarray((np.expm1(-exponents) / np.expm1(-_TILTS)).min(-1))


def error_rate(risk: Risk, logits: Tensor) -> Tensor:
    """Return each chain's error, on its device. It is balanced if the risk weights the classes."""
    wrong = risk.loss.wrong(logits, risk.y).double()
    return (wrong if risk.class_weights is None else wrong * risk.class_weights[risk.y]).mean(1)


def effective_rows(risk: Risk) -> float:
    """Return how many rows of equal weight would give `error_rate` its variance."""
    if risk.class_weights is None:
        return len(risk)
    return len(risk) / float(risk.class_weights[risk.y].square().mean())
