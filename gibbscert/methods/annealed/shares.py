"""The checkpoints' shares of δ: most go where the pilot expects the best certificate.

Any shares that sum to 1 are valid if they are fixed before the paths start.
"""

import numpy as np

from gibbscert.sampling.schedule import smooth

EVEN = 0.1  # of δ, spread evenly in case the pilot misleads
FEWEST_LOOKS = 4


def shares_of(checkpoints: np.ndarray, looks: dict[str, np.ndarray]) -> np.ndarray:
    """`checkpoints` are βs. `looks` has the pilot's `beta` and `complexity` by step, with the
    `value` of a rough certificate and what one more nat would add to it, `per_nat`."""
    even = np.full(len(checkpoints), 1 / len(checkpoints))
    if len(looks["beta"]) < FEWEST_LOOKS:
        return even
    values = smooth(looks["value"], share=0.15)
    best = values.argmin()
    behind = np.interp(checkpoints, looks["beta"], values) - values[best]
    noise = 1 + np.sqrt(max(looks["complexity"][best], 0)) / 2  # of a path's figure, in nats
    with np.errstate(all="ignore"):
        weights = np.exp(-behind / (looks["per_nat"][best] * noise))
        shares: np.ndarray = EVEN * even + (1 - EVEN) * weights / weights.sum()
    return shares if np.isfinite(shares).all() else even
