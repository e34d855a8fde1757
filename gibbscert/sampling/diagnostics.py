"""Summarise the chains at one β, judge their convergence, and compare neighbouring βs.

A node is the summary at one β of thermodynamic integration, and g(β) is the mean of U there.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from gibbscert.sampling import convergence

DIVERGENT = 1000.0  # an energy error, in nats
SIGMAS = 4.0
DRIFTING = 3.0  # standard errors; it names the cause of a failure, and fails nothing
RHAT_EDGES = [1.0, 1.005, 1.01, 1.02, 1.05, 1.1, 1.2, 1.5, 2.0, 3.0, 5.0, 10.0]
Node = dict[str, Any]


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _estimate(draws: np.ndarray, size: float) -> dict[str, Any]:
    """Return the draws' mean and its standard error, given their effective sample `size`.

    `thinned_mean` is the mean of `m` draws that are far enough apart to count as independent.
    """
    kept = convergence.thinned(draws, size)
    return {
        "mean": float(draws.mean()),
        "mcse": convergence.mcse(draws, size),
        "thinned_mean": float(kept.mean()),
        "m": len(kept),
    }


def _potential(draws: np.ndarray, size: float) -> dict[str, float]:
    """Return the mean, variance and third central moment of U, which are g, -g′ and g″."""
    centred = draws - draws.mean()
    return {
        "mean": float(draws.mean()),
        "mcse": convergence.mcse(draws, size),
        "variance": float(draws.var(ddof=1)),
        "variance_mcse": convergence.mcse(centred**2, size),
        "third_moment": float((centred**3).mean()),
        "third_moment_mcse": convergence.mcse(centred**3 - 3 * draws.var() * centred, size),
    }


def _rhat_spread(mean: np.ndarray, m2: np.ndarray, length: int) -> dict[str, Any] | None:
    """Return quantiles and a histogram of every coordinate's R̂. The outer bins are open."""
    if len(mean) < 2:
        return None
    values = convergence.rhat_from_moments(mean, m2 / (length - 1), length)
    bins = np.searchsorted(RHAT_EDGES, values, side="right").clip(1) - 1
    return {
        "median": _finite(np.quantile(values, 0.5, method="higher")),
        "max": _finite(values.max()),
        "share_above_1.1": float((values > 1.1).mean()),
        "edges": RHAT_EDGES,
        "counts": np.bincount(bins, minlength=len(RHAT_EDGES)).tolist(),
    }


def _problems(node: Node, limits: Mapping[str, float]) -> list[str]:
    """Return a phrase for each convergence check that the chains at one β fail."""
    if node["stuck_chains"]:
        return [f"{len(node['stuck_chains'])} of {node['chains']} chains never moved"]
    problems, slowest = [], min(node["acceptance_by_chain"])
    if node["rhat"] is None or node["rhat"] > limits["max_rhat"]:
        problems.append(f"R̂ {node['rhat'] or math.inf:.2f} > {limits['max_rhat']:g}")
    if node["ess"] < limits["min_ess"]:
        problems.append(f"ESS {node['ess']:.0f} < {limits['min_ess']:g}")
    elif node["beta"] == 1 and node["ess_zero_one"] < limits["min_ess"]:
        problems.append(f"ESS of the 0-1 loss {node['ess_zero_one']:.0f} < {limits['min_ess']:g}")
    if slowest < limits["min_acceptance"]:
        problems.append(f"a chain accepted {slowest:.0%} of its proposals")
    if node["divergences"] > limits["max_divergent"] * node["chains"] * node["draws"]:
        problems.append(f"{node['divergences']} divergences")
    return problems


def _cause(node: Node, limits: Mapping[str, float]) -> str:
    """Return the likely cause of a node's failure: `step_size`, `drift` or `short`.

    Chains that agree on a wrong level show no drift, so `short` is no proof.
    """
    slow = min(node["acceptance_by_chain"]) < limits["min_acceptance"]
    diverge = node["divergences"] > limits["max_divergent"] * node["chains"] * node["draws"]
    if node["stuck_chains"] or slow or diverge:
        return "step_size"
    return "drift" if node["drift"] > DRIFTING else "short"


def summarise(
    beta: float,
    draws: Mapping[str, np.ndarray],
    moments: Mapping[str, np.ndarray],
    limits: Mapping[str, float],
) -> Node:
    """Return the node at β: the estimates from `draws` [chains, draws], and whether they pass.

    The draws at β = 0 are exact, so they pass whatever they show.

    R̂ of weights and predictions is reported but fails nothing: chains that differ only in the
    order of their hidden units have the same losses, and a certificate rests on those alone.
    """
    potential, errors = draws["potential"], draws["train_zero_one"]
    chains, length = potential.shape
    size = convergence.ess(potential) if beta else float(potential.size)
    error_size = convergence.ess_of_errors(errors, size) if beta else size
    node: Node = {
        "beta": beta,
        "chains": chains,
        "draws": length,
        "acceptance": float(draws["acceptance"].mean()),
        "acceptance_by_chain": draws["accepted"].mean(1).tolist(),
        "divergences": int((draws["energy_error"] > DIVERGENT).sum()),
        "stuck_chains": convergence.stuck_chains(potential).tolist() if beta else [],
        "ess": size,
        "ess_zero_one": error_size,
        "mcse": convergence.mcse(draws["train_cross_entropy"], size),
        "rhat": _finite(convergence.rhat(potential)),
        "drift": convergence.drift(potential),
        **{
            f"rhat_{name}": _rhat_spread(moments[f"{name}_mean"], moments[f"{name}_m2"], length)
            for name in ("weights", "predictions")
        },
        "ece": float(draws["ece"].mean()),
        "potential": _potential(potential, size),
        "train": {
            "zero_one": _estimate(errors, error_size),
            "cross_entropy": _estimate(draws["train_cross_entropy"], size),
        },
        "test": {
            name.removeprefix("test_"): float(values.mean())
            for name, values in draws.items()
            if name.startswith("test_")
        },
    }
    problems = _problems(node, limits) if beta else []
    cause = _cause(node, limits) if problems else None
    return {**node, "problems": problems, "passed": not problems, "cause": cause}


def slope_checks(nodes: Sequence[Node]) -> list[dict[str, Any]]:
    """Check the slope of g between each pair of neighbouring nodes against their variances.

    Since g′ = -Var U, minus the slope of a chord lies between the variances at its ends if the
    variance is monotone there. So a miss may just be a peak of the variance. A g that rises is
    impossible.
    """
    checks = []
    for left, right in pairwise(nodes):
        ends, width = (left["potential"], right["potential"]), right["beta"] - left["beta"]
        fall = (ends[0]["mean"] - ends[1]["mean"]) / width
        error = math.hypot(ends[0]["mcse"], ends[1]["mcse"]) / width
        margins = [SIGMAS * math.hypot(error, end["variance_mcse"]) for end in ends]
        low = min(end["variance"] - margin for end, margin in zip(ends, margins, strict=True))
        high = max(end["variance"] + margin for end, margin in zip(ends, margins, strict=True))
        checks.append(
            {
                "betas": [left["beta"], right["beta"]],
                "minus_slope": fall,
                "minus_slope_mcse": error,
                "variances": [end["variance"] for end in ends],
                "consistent": low <= fall <= high,
                "rises": fall < -SIGMAS * error,
            }
        )
    return checks


def advice(node: Node, limits: Mapping[str, float]) -> str:
    """Return a message that says why a node failed, and which setting to change."""
    start = f"β = {node['beta']:g} ({'; '.join(node['problems'])})"
    if node["cause"] == "step_size":
        return f"{start} needs a smaller step size or a longer hmc.warmup, then more draws."
    if node["cause"] == "drift":
        return f"{start}: the chains drift. Raise hmc.warmup, since more draws would help slowly."
    if node["cause"] == "level":
        return f"{start}: the chains have settled too high. Raise hmc.warmup."
    factor = min(20, max(2, math.ceil(2 * limits["min_ess"] / max(1.0, node["ess"]))))
    return (
        f"{start}: the chains show no drift, and seem merely short. Raise hmc.draws from "
        f"{node['draws']} to {factor * node['draws']}, and take a new seed: continuing chains "
        "until they pass voids the certificate."
    )


def diagnose(nodes: Sequence[Node], limits: Mapping[str, float]) -> dict[str, Any]:
    """Return the content of diagnostics.json, from nodes in rising order of β."""
    slopes = slope_checks(nodes)
    for node, check in zip(nodes[1:], slopes, strict=True):
        if check["rises"]:
            node["problems"].append(f"its mean loss is above that at β = {check['betas'][0]:g}")
            node["passed"], node["cause"] = False, node["cause"] or "level"
    return {
        "passed": all(node["passed"] for node in nodes),
        "messages": [advice(node, limits) for node in nodes if not node["passed"]],
        "limits": dict(limits),
        "nodes": list(nodes),
        "slope_checks": slopes,
    }
