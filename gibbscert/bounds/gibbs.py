"""Certificates for the Gibbs posterior, from the summaries of its chains. All are estimates."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from gibbscert.bounds import integration
from gibbscert.bounds.entries import LOSSES, Entry, Setting, both_bounds
from gibbscert.bounds.intervals import Estimate, cantelli_margin

Node = Mapping[str, Any]
SHARES = {"bound": 0.4, "risk": 0.4, "kl": 0.2}
CONVERGED = "The chains sample the Gibbs posterior at every β; diagnostics cannot prove it."
FIXED_LENGTH = "The number of draws was not chosen by looking at the draws."
INTERVALS = {
    "kl_inverse": "Draws thinned to their effective sample size are independent.",
    "asymptotic": "The chains are long enough for their bias to vanish and their MCSE to be right.",
}
CONVEX = "g(β) = E_β[U] is convex, so that the trapezium rule does not fall short of the integral."


def _integrand(
    setting: Setting, nodes: Sequence[Node]
) -> tuple[list[float], list[Estimate], float]:
    """The nodes, the estimate of L̃ at each, and the factor nλ that turns L̃ into U."""
    losses = [Estimate(**node["train"]["cross_entropy"]) for node in nodes]
    return [node["beta"] for node in nodes], losses, setting.n * setting.lam


def _integrals(setting: Setting, nodes: Sequence[Node], rule: str) -> dict[str, float]:
    betas, losses, factor = _integrand(setting, nodes)
    g = [factor * loss.mean for loss in losses], [factor * loss.mcse for loss in losses]
    free, free_error = integration.weighted_sum(integration.weights(betas, rule), *g)
    kl, kl_error = integration.weighted_sum(integration.kl_weights(betas, rule), *g)
    return {"neg_log_z": free, "neg_log_z_mcse": free_error, "kl": kl, "kl_mcse": kl_error}


def kl_limit(
    setting: Setting, nodes: Sequence[Node], rule: str, interval: str, alpha: float
) -> float:
    """An upper limit of KL = Σ weight·g(β) that fails with probability α."""
    if interval == "asymptotic":
        sums = _integrals(setting, nodes, rule)
        return max(0.0, sums["kl"] + cantelli_margin(sums["kl_mcse"], alpha))
    betas, losses, factor = _integrand(setting, nodes)
    share = alpha / len(nodes)
    limit = sum(
        weight * (loss.upper(share) if weight > 0 else loss.lower(share))
        for weight, loss in zip(integration.kl_weights(betas, rule), losses, strict=True)
    )
    return max(0.0, factor * float(limit))


def gibbs_certificates(
    setting: Setting, nodes: Sequence[Node]
) -> tuple[list[Entry], dict[str, Any]]:
    """The entries and the `methods.gibbs` section, from the nodes of a diagnostics file."""
    split = {event: share * setting.delta for event, share in SHARES.items()}
    alpha = setting.per_run(split)
    failed = [node["beta"] for node in nodes if not node["passed"]]
    entries = []
    for rule in integration.RULES:
        for interval, assumption in INTERVALS.items():
            divergence = kl_limit(setting, nodes, rule, interval, alpha["kl"])
            for loss in LOSSES:
                estimate = Estimate(**nodes[-1]["train"][loss])
                if interval == "kl_inverse":
                    risk = estimate.upper(alpha["risk"])
                else:
                    risk = estimate.mean + cantelli_margin(estimate.mcse, alpha["risk"])
                labels = {"method": "gibbs", "loss": loss, "interval": interval}
                labels["status"] = "failed_diagnostics" if failed else "estimate"
                main = rule == "trapezium"
                entries += both_bounds(
                    setting,
                    labels if main else {**labels, "variant": rule},
                    risk=risk,
                    divergence=divergence,
                    selection_cost=math.log(setting.candidates),
                    delta_split=split,
                    assumptions=[CONVERGED, assumption, FIXED_LENGTH, *([CONVEX] if main else [])],
                    lam=setting.lam,
                )
    section = {
        "train": {loss: nodes[-1]["train"][loss]["mean"] for loss in LOSSES},
        "test": nodes[-1]["test"],
        **_integrals(setting, nodes, "trapezium"),
        "left_sum": _integrals(setting, nodes, "left_sum"),
        "lambda": setting.lam,
        "convexity": integration.convexity([dict(node) for node in nodes]),
        "failed_betas": failed,
        "nodes": [{"beta": node["beta"], **node["train"]} for node in nodes],
    }
    return entries, section
