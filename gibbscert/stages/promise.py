"""A rough certificate, for choosing between candidates.

It is kept apart from gibbscert.bounds, so that editing a bound cannot change a choice and re-run
every sampler.
"""

import numpy as np

_TILTS = np.geomspace(0.01, 20, 100)


def promise(error: float, complexity: float, n: int) -> float:
    """In Catoni's form."""
    budget = (max(complexity, 0) + np.log(100 * n)) / n
    return float((np.expm1(-_TILTS * error - budget) / np.expm1(-_TILTS)).min())
