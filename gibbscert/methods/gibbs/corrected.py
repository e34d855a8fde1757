"""Integrate g(β) = E_β[U] by the trapezium rule, corrected by the slopes g′ = -Var U (Friel, Hurn
and Wyse 2014).

The integral is KL = ∫₀¹ (g(β) - g(1)) dβ, taken in t = log(β + b). With s = β + b the integrand is
h = s·(g - g(1)) and its slope is h′ = h - s²·Var U. An interval gives Δt·(h_k + h_{k+1})/2 -
Δt²·(h′_{k+1} - h′_k)/12, which is linear in the means and variances of U.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gibbscert.certificate.sections import CorrectedIntegrals

LINEAR = 1e4  # an offset at which log(β + b) is β for all purposes


class Weights(NamedTuple):
    """The weights that a quadrature rule gives to each node's mean and variance of U."""

    means: np.ndarray
    variances: np.ndarray


def offset(betas: Sequence[float]) -> float:
    """Return the b for which the values log(β + b) are most evenly spaced. It depends on no
    draw."""
    candidates = np.geomspace(LINEAR, betas[1] / 4, 200)
    widths = np.diff(np.log(np.add.outer(candidates, betas)))
    return float(candidates[(widths.std(1) / widths.mean(1)).argmin()])


def _intervals(betas: Sequence[float]) -> tuple[np.ndarray, Weights]:
    """Return the weights of g - g(1) in the plain trapezium rule, and the weights of the
    correction. Each has the shape [intervals, nodes]."""
    s, nodes = np.add(betas, offset(betas)), np.eye(len(betas))
    width = np.log1p(np.diff(betas) / s[:-1])[:, None]
    by_slope = -(width**2) / 12 * (nodes[1:] - nodes[:-1])
    return width / 2 * (nodes[1:] + nodes[:-1]) * s, Weights(by_slope * s, -by_slope * s**2)


def kl_weights(betas: Sequence[float]) -> Weights:
    plain, correction = _intervals(betas)
    means = (plain + correction.means).sum(0)
    means[-1] -= means.sum()
    return Weights(means, correction.variances.sum(0))


def integrals(nodes: Sequence[Mapping[str, Any]]) -> CorrectedIntegrals:
    """Return the free energy F and the KL divergence, with their Monte Carlo errors and the error
    of discretisation.

    A node's mean and variance come from the same draws, so their errors add. The error of
    discretisation is taken as the size of the corrections, which are of a lower order than it.
    """
    betas = [node["beta"] for node in nodes]
    g, g_error, variance, variance_error = (
        np.array([node["potential"][key] for node in nodes])
        for key in ("mean", "mcse", "variance", "variance_mcse")
    )
    weights, correction = kl_weights(betas), _intervals(betas)[1]
    kl = float(weights.means @ g + weights.variances @ variance)
    corrections = correction.means @ (g - g[-1]) + correction.variances @ variance

    def mcse(of_means: np.ndarray) -> float:
        errors = np.abs(of_means) * g_error + np.abs(weights.variances) * variance_error
        return float(np.linalg.norm(errors))

    return {
        "neg_log_z": kl + float(g[-1]),
        "neg_log_z_mcse": mcse(weights.means + np.eye(len(betas))[-1]),
        "kl": kl,
        "kl_mcse": mcse(weights.means),
        "discretisation_error": float(np.abs(corrections).sum()),
        "slope_term": float(weights.variances @ variance),
        "slope_term_mcse": float(np.linalg.norm(weights.variances * variance_error)),
        "offset": offset(betas),
    }
