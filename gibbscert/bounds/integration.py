"""Estimate the free energy F and the KL by thermodynamic integration.

With the mean potential g(β) = E_β[U], F = -log Z = ∫₀¹ g(β) dβ, and KL = F - g(1).
"""

from collections.abc import Sequence

import numpy as np

RULES = ("trapezium", "left_sum")


def weights(betas: Sequence[float], rule: str) -> np.ndarray:
    """Return the weight of each g(β) in F.

    g never rises, so the left sum is an upper bound. The trapezium is one only where g is convex.
    """
    widths = np.diff(betas)
    if betas[0] != 0 or betas[-1] != 1 or (widths <= 0).any():
        raise ValueError(f"the nodes must rise from 0 to 1: {betas}")
    left, right = np.append(widths, 0), np.append(0, widths)
    return {"trapezium": (left + right) / 2, "left_sum": left}[rule]


def kl_weights(betas: Sequence[float], rule: str) -> np.ndarray:
    """Return the weight of each g(β) in the KL. The last is negative, so g(1) needs a lower
    limit.
    """
    result = weights(betas, rule)
    result[-1] -= 1
    return result


def weighted_sum(
    factors: np.ndarray, means: Sequence[float], errors: Sequence[float]
) -> tuple[float, float]:
    """Return the weighted sum and its standard error. Chains at different β are independent."""
    return float(factors @ means), float(np.linalg.norm(factors * errors))
