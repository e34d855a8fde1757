"""Thermodynamic integration: F = -log Z = ∫₀¹ g(β) dβ, with g(β) = E_β[U], and KL = F - g(1)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gibbscert.certificate.sections import Convexity

RULES = ("trapezium", "left_sum")


def weights(betas: Sequence[float], rule: str) -> np.ndarray:
    """The weight of each g(β) in F.

    g never rises, so the left sum is an upper bound. The trapezium is one only where g is convex.
    """
    widths = np.diff(betas)
    if betas[0] != 0 or betas[-1] != 1 or (widths <= 0).any():
        raise ValueError(f"the nodes must rise from 0 to 1: {betas}")
    left, right = np.append(widths, 0), np.append(0, widths)
    return {"trapezium": (left + right) / 2, "left_sum": left}[rule]


def kl_weights(betas: Sequence[float], rule: str) -> np.ndarray:
    """The weight of each g(β) in the KL. The last is negative: g(1) needs a lower limit."""
    result = weights(betas, rule)
    result[-1] -= 1
    return result


def weighted_sum(
    factors: np.ndarray, means: Sequence[float], errors: Sequence[float]
) -> tuple[float, float]:
    """The sum and its standard error; chains at different β are independent."""
    return float(factors @ means), float(np.linalg.norm(factors * errors))


def convexity(nodes: Sequence[dict[str, Any]], sigmas: float = 3.0) -> Convexity:
    """Whether the draws support a convex g, by g″ = U's third central moment and by the chords.

    `contradicted` if either is negative beyond its error; `supported` if no chord bends the wrong
    way and the third moment is positive, or at least the variance falls, throughout.
    """
    beta = np.array([node["beta"] for node in nodes])
    g, g_error, third, third_error, variance = (
        np.array([node["potential"][key] for node in nodes])
        for key in ("mean", "mcse", "third_moment", "third_moment_mcse", "variance")
    )
    before, after = 1 / np.diff(beta)[:-1], 1 / np.diff(beta)[1:]
    terms = np.array([before, -before - after, after])
    bend = (terms * [g[:-2], g[1:-1], g[2:]]).sum(0)
    bend_error = np.linalg.norm(terms * [g_error[:-2], g_error[1:-1], g_error[2:]], axis=0)
    against = {*beta[third < -sigmas * third_error], *beta[1:-1][bend < -sigmas * bend_error]}
    convex = (bend >= 0).all() and ((third > 0).all() or (np.diff(variance) < 0).all())
    return {
        "verdict": "contradicted" if against else "supported" if convex else "undecided",
        "concave_at": sorted(map(float, against)),
    }
