"""Bound the Gibbs posterior's risk by thermodynamic integration. All these bounds are estimates,
since they assume that the chains converged."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gibbscert.bounds import integration
from gibbscert.bounds.intervals import Estimate, cantelli_margin
from gibbscert.certificate import sections
from gibbscert.certificate.claims import Claim, Status, measure_of
from gibbscert.certificate.sections import Convexity, Gibbs, Integrals
from gibbscert.measures.totals import LOSSES
from gibbscert.methods.gibbs import corrected
from gibbscert.methods.shared.pac_bayes import Labels, Setting, both_bounds, with_variant

Node = Mapping[str, Any]
SHARES = {"bound": 0.4, "risk": 0.4, "kl": 0.2}
# Each kind of interval and each quadrature rule, with the names of its assumptions.
INTERVALS = {"kl_inverse": "thinned_draws", "asymptotic": "long_chains"}
RULES = {"trapezium": ["convex"], "left_sum": [], "corrected": ["smooth"]}


def _integrand(
    setting: Setting, nodes: Sequence[Node]
) -> tuple[list[float], list[Estimate], float]:
    """Return the βs, the estimate of the mean bounded loss L̃ at each, and the factor nλ that turns
    L̃ into the potential U."""
    losses = [Estimate(**node["train"]["cross_entropy"]) for node in nodes]
    return [node["beta"] for node in nodes], losses, setting.n * setting.lam


def _integrals(setting: Setting, nodes: Sequence[Node], rule: str) -> Integrals:
    """Return the free energy and the KL divergence by one quadrature rule, with their Monte Carlo
    standard errors."""
    betas, losses, factor = _integrand(setting, nodes)
    g = [factor * loss.mean for loss in losses], [factor * loss.mcse for loss in losses]
    free, free_error = integration.weighted_sum(integration.weights(betas, rule), *g)
    kl, kl_error = integration.weighted_sum(integration.kl_weights(betas, rule), *g)
    return {"neg_log_z": free, "neg_log_z_mcse": free_error, "kl": kl, "kl_mcse": kl_error}


def _by_limits(setting: Setting, nodes: Sequence[Node], weights: np.ndarray, share: float) -> float:
    """Return an upper limit of Σ weight·g(β), from the confidence limit of each g that raises the
    sum. Each of those limits fails with probability `share`."""
    _, losses, factor = _integrand(setting, nodes)
    limits = (
        weight * (loss.upper(share) if weight > 0 else loss.lower(share))
        for weight, loss in zip(weights, losses, strict=True)
    )
    return factor * float(sum(limits))


def _corrected_limit(setting: Setting, nodes: Sequence[Node], interval: str, alpha: float) -> float:
    """Return an upper limit of the KL by the corrected trapezium rule. That rule may err to either
    side, so its discretisation error is added."""
    sums = corrected.integrals(nodes)
    if interval == "asymptotic":
        limit = sums["kl"] + cantelli_margin(sums["kl_mcse"], alpha)
    else:
        share = alpha / (len(nodes) + 1)  # the slopes are one more event
        weights = corrected.kl_weights([node["beta"] for node in nodes])
        slopes = sums["slope_term"] + cantelli_margin(sums["slope_term_mcse"], share)
        limit = _by_limits(setting, nodes, weights.means, share) + slopes
    return limit + sums["discretisation_error"]


def kl_limit(
    setting: Setting, nodes: Sequence[Node], rule: str, interval: str, alpha: float
) -> float:
    """Return an upper confidence limit of KL(Gibbs posterior ‖ prior), the bound's penalty.

    The KL is ∫g(β)dβ - g(1) over β in [0, 1], where g(β) is the mean of the potential U (the scaled
    training loss) under the posterior at β. Each of the `nodes` has the chains' estimate of g at
    one β. `rule` names the quadrature in RULES, and `interval` how the Monte Carlo error is bounded
    in INTERVALS. Under their assumptions, and if the chains converged, the limit fails with
    probability at most `alpha`.
    """
    if rule == "corrected":
        return max(0.0, _corrected_limit(setting, nodes, interval, alpha))
    if interval == "asymptotic":
        sums = _integrals(setting, nodes, rule)
        return max(0.0, sums["kl"] + cantelli_margin(sums["kl_mcse"], alpha))
    weights = integration.kl_weights([node["beta"] for node in nodes], rule)
    return max(0.0, _by_limits(setting, nodes, weights, alpha / len(nodes)))


def convexity(nodes: Sequence[dict[str, Any]], sigmas: float = 3.0) -> Convexity:
    """Return whether the draws support a convex g, judging by g″ (the third central moment of U)
    and by the second differences of g.

    The verdict is `contradicted` if either is negative by more than `sigmas` standard errors. It is
    `supported` if no second difference is negative, and throughout either the third moment is
    positive or the variance falls.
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


def _losses_at(node: Node) -> sections.Node:
    """Return the β and the training losses of one node, as the certificate lists them."""
    train = node["train"]
    return {
        "beta": node["beta"],
        "zero_one": train["zero_one"],
        "cross_entropy": train["cross_entropy"],
    }


def gibbs_claims(setting: Setting, nodes: Sequence[Node]) -> tuple[list[Claim], Gibbs]:
    """Return the claims and the `methods.gibbs` section, from the nodes of a diagnostics file."""
    split = setting.split(SHARES)
    alpha = setting.per_run(split)
    failed = [node["beta"] for node in nodes if not node["passed"]]
    status: Status = "failed_diagnostics" if failed else "estimate"
    claims = []
    for rule, of_rule in RULES.items():
        for interval, assumption in INTERVALS.items():
            divergence = kl_limit(setting, nodes, rule, interval, alpha["kl"])
            for loss in LOSSES:
                estimate = Estimate(**nodes[-1]["train"][loss])
                if interval == "kl_inverse":
                    risk = estimate.upper(alpha["risk"])
                else:
                    risk = estimate.mean + cantelli_margin(estimate.mcse, alpha["risk"])
                labels = Labels(
                    method="gibbs", measure=measure_of(loss), interval=interval, status=status
                )
                claims += both_bounds(
                    setting,
                    with_variant(labels, None if rule == "trapezium" else rule),
                    risk=risk,
                    divergence=divergence,
                    selection_cost=math.log(setting.candidates),
                    delta_split=split,
                    assumptions=["converged", assumption, "fixed_length", *of_rule],
                    lam=setting.lam,
                )
    plain, better = _integrals(setting, nodes, "trapezium"), corrected.integrals(nodes)
    section: Gibbs = {
        "train": {loss: nodes[-1]["train"][loss]["mean"] for loss in LOSSES},
        "test": nodes[-1]["test"],
        **plain,
        "discretisation_error": abs(plain["kl"] - better["kl"]),
        "corrected": better,
        "left_sum": _integrals(setting, nodes, "left_sum"),
        "lambda": setting.lam,
        "convexity": convexity([dict(node) for node in nodes]),
        "failed_betas": failed,
        "nodes": [_losses_at(node) for node in nodes],
        "gradients": sum(node.get("gradients", 0) for node in nodes),
    }
    return claims, section
