"""What needs two methods at once: the sanity bound, the tightness gap and a cross-check of F."""

import math
from collections.abc import Sequence

from gibbscert.bounds.intervals import Estimate
from gibbscert.certificate.entries import Entry, Setting, Status, both_bounds, find
from gibbscert.certificate.sections import Comparison, Gap, Gibbs, MeanField


def sanity_certificates(setting: Setting, gibbs: Gibbs, mfvi: MeanField) -> list[Entry]:
    """The 0-1 risk of whatever the chains sample, with KL(Q‖P) ≤ nλ·L̃(G) + KL(G‖P)."""
    delta = setting.delta
    split = {"bound": 0.4 * delta, "risk": 0.4 * delta, "mfvi_risk": 0.2 * delta}
    alpha = setting.per_run(split)
    baseline = Estimate(**mfvi["estimates"]["cross_entropy"]).upper(alpha["mfvi_risk"])
    status: Status = "failed_diagnostics" if 1 in gibbs["failed_betas"] else "estimate"
    return both_bounds(
        setting,
        {"method": "gibbs", "loss": "zero_one", "interval": "sanity", "status": status},
        risk=Estimate(**gibbs["nodes"][-1]["zero_one"]).upper(alpha["risk"]),
        divergence=setting.n * setting.lam * baseline + mfvi["kl"],
        selection_cost=math.log(setting.candidates),
        delta_split=split,
        assumptions=["no_worse_than_mean_field", "thinned_draws"],
        lam=setting.lam,
    )


def tightness_gap(
    setting: Setting, entries: Sequence[Entry], gibbs: Gibbs, mfvi: MeanField
) -> Comparison:
    """Mean-field's certificate minus Gibbs's, and KL(G‖Q*) = nλ·L̃(G) + KL(G‖P) - F."""
    gaps = []
    for entry in entries:
        loss, bound, interval = entry["loss"], entry["bound"], entry["interval"]
        baseline = find(entries, "mfvi", loss=loss, bound=bound, interval=interval)
        if entry["method"] == "gibbs" and "variant" not in entry and baseline:
            gap = baseline["value"] - entry["value"]
            gaps.append(
                Gap(loss=loss, bound=bound, interval=interval, value=gap, status=entry["status"])
            )
    objective = setting.n * setting.lam * mfvi["train"]["cross_entropy"] + mfvi["kl"]
    return {
        "tightness_gap": gaps,
        "kl_mfvi_to_gibbs": {"value": objective - gibbs["neg_log_z"], "status": gaps[0]["status"]},
    }


def free_energy_check(gibbs: Gibbs, upper_bound: float) -> dict[str, float | bool]:
    """The chains' F beside the annealed upper bound, which assumes no convergence.

    They contradict each other if the corrected F, less two Monte Carlo errors and its error of
    discretisation, lies above the bound.
    """
    better = gibbs["corrected"]
    least = better["neg_log_z"] - 2 * better["neg_log_z_mcse"] - better["discretisation_error"]
    return {
        "trapezium": gibbs["neg_log_z"],
        "trapezium_mcse": gibbs["neg_log_z_mcse"],
        "trapezium_discretisation_error": gibbs["discretisation_error"],
        "corrected": better["neg_log_z"],
        "corrected_mcse": better["neg_log_z_mcse"],
        "corrected_discretisation_error": better["discretisation_error"],
        "upper_bound": upper_bound,
        "contradiction": least > upper_bound,
    }
