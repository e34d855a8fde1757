"""Write certificate.json, which has all the methods together and the comparisons between them."""

import math
from collections.abc import Sequence
from typing import Any

from gibbscert.auditing.requirements import gate_of
from gibbscert.bounds.intervals import Estimate
from gibbscert.certificate.claims import Claim, Status, find, loss_of, value_of
from gibbscert.certificate.schema import (
    OF_STATEMENTS,
    Certificate,
    claims_of,
    delivered_by,
    read_certificate,
    write_certificate,
)
from gibbscert.certificate.sections import Comparison, Gap, Gibbs, MeanField, Methods
from gibbscert.config.methods import WITH_NETWORK
from gibbscert.jobs.job import Job
from gibbscert.methods.shared.caveats import add_claims
from gibbscert.methods.shared.pac_bayes import Setting, both_bounds
from gibbscert.methods.shared.spec import CertifySettings, Combine, PriorStage


def sanity_claims(setting: Setting, gibbs: Gibbs, mfvi: MeanField) -> list[Claim]:
    """Return the sanity check's claims on the error of the distribution Q that the chains sample.
    They assume KL(Q‖P) ≤ nλ·L̃(G) + KL(G‖P), where P is the prior and G the mean-field
    posterior."""
    delta = setting.delta
    split = {"bound": 0.4 * delta, "risk": 0.4 * delta, "mfvi_risk": 0.2 * delta}
    alpha = setting.per_run(split)
    baseline = Estimate(**mfvi["estimates"]["cross_entropy"]).upper(alpha["mfvi_risk"])
    status: Status = "failed_diagnostics" if 1 in gibbs["failed_betas"] else "estimate"
    return both_bounds(
        setting,
        {"method": "gibbs", "measure": "error", "interval": "sanity", "status": status},
        risk=Estimate(**gibbs["nodes"][-1]["zero_one"]).upper(alpha["risk"]),
        divergence=setting.n * setting.lam * baseline + mfvi["kl"],
        selection_cost=math.log(setting.candidates),
        delta_split=split,
        assumptions=["no_worse_than_mean_field", "thinned_draws"],
        lam=setting.lam,
    )


def tightness_gap(
    setting: Setting, claims: Sequence[Claim], gibbs: Gibbs, mfvi: MeanField
) -> Comparison:
    """Return each mean-field bound minus the Gibbs one, and the KL divergence of the mean-field
    posterior G from the Gibbs posterior Q*: KL(G‖Q*) = nλ·L̃(G) + KL(G‖P) - F."""
    gaps = []
    for claim in claims:
        loss, bound, interval = loss_of(claim), claim["bound"], claim["interval"]
        baseline = find(claims, "mfvi", measure=claim["measure"], bound=bound, interval=interval)
        if claim["method"] == "gibbs" and "variant" not in claim and baseline:
            gap = value_of(baseline) - value_of(claim)
            gaps.append(
                Gap(loss=loss, bound=bound, interval=interval, value=gap, status=claim["status"])
            )
    objective = setting.n * setting.lam * mfvi["train"]["cross_entropy"] + mfvi["kl"]
    return {
        "tightness_gap": gaps,
        "kl_mfvi_to_gibbs": {"value": objective - gibbs["neg_log_z"], "status": gaps[0]["status"]},
    }


def free_energy_check(gibbs: Gibbs, upper_bound: float) -> dict[str, float | bool]:
    """Return the chains' estimates of the free energy F beside the annealed upper bound, which
    assumes no convergence.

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


CONTRADICTION = (
    "The chains put -log Z at {corrected:.1f}, above the annealed upper bound of {upper_bound:.1f} "
    "by more than their errors. They have not converged, or the βs are too far apart: raise "
    "hmc.warmup, or add βs."
)


def _compare(whole: Certificate) -> None:
    """Add to the combined certificate the comparisons and claims that need two methods at once."""
    methods, config = whole["methods"], whole["provenance"]["config"]
    setting = Setting(
        n=whole["n"],
        delta=whole["delta"],
        candidates=whole["candidates"],
        lam=config["lambda"],
        runs=config["candidates"],
    )
    gibbs, mfvi, annealed = methods.get("gibbs"), methods.get("mfvi"), methods.get("annealed")
    if gibbs and mfvi:
        whole["comparison"] = tightness_gap(setting, whole["claims"], gibbs, mfvi)
        add_claims(whole, sanity_claims(setting, gibbs, mfvi))
    if gibbs and annealed and annealed["neg_log_z_upper"] is not None:
        check = free_energy_check(gibbs, annealed["neg_log_z_upper"])
        whole["comparison"]["neg_log_z"] = check
        if check["contradiction"]:
            whole["warnings"].append(CONTRADICTION.format(**check))


def _method_for_predict(whole: Certificate) -> str:
    """Return the method whose network `predict` will use. With `deliver: best` it is the one with
    the smaller bound on the measure that the networks were chosen for. Both bounds are corrected
    for that choice (a union bound)."""
    config = whole["provenance"]["config"]
    if config["deliver"] != "best":
        return str(config["deliver"])
    measure = "balanced_error" if config["balance"] else "error"
    claims = filter(None, (find(whole["claims"], m, measure=measure) for m in WITH_NETWORK))
    return min(claims, key=value_of)["method"]


def _with_statements(whole: Certificate, parts: Sequence[Certificate]) -> Certificate:
    """Return the combined certificate with the statements and the verdict of only the network that
    `predict` uses."""
    own: Any = next((part for part in parts if delivered_by(whole) in part["methods"]), {})
    fields: Any = {key: value for key, value in whole.items() if key not in OF_STATEMENTS}
    fields |= {key: value for key, value in own.items() if key in OF_STATEMENTS}
    result: Certificate = fields | gate_of(fields, whole["provenance"]["config"])
    return result


def content(job: Job[Combine.Inputs, CertifySettings], parts: Sequence[Certificate]) -> Certificate:
    """Return the methods' own certificates as one, with their comparison and the choice of the
    network that `predict` uses."""
    methods, stages = Methods(), dict[str, Any]()
    for part in parts:
        methods |= part["methods"]
        stages |= part["provenance"]["stages"]
    stages["combine"] = job.provenance()
    device = ", ".join(sorted({stage["device"] for stage in stages.values()}))
    # The prior and its candidates are those of the methods that have one.
    first = next(
        (part for part in parts if PriorStage.name in part["provenance"]["stages"]), parts[0]
    )
    whole: Certificate = {
        **first,
        "claims": [claim for part in parts for claim in claims_of(part)],
        "certificates": [entry for part in parts for entry in part["certificates"]],
        "methods": methods,
        "warnings": list(dict.fromkeys(each for part in parts for each in part["warnings"])),
        "comparison": {},
        "provenance": {
            **first["provenance"],
            "config": job.settings.config,
            "device": device,
            "stages": stages,
        },
    }
    _compare(whole)
    if len(methods.keys() & WITH_NETWORK) > 1:
        whole["delivered"] = _method_for_predict(whole)
    return _with_statements(whole, parts)


def run(job: Job[Combine.Inputs, CertifySettings]) -> None:
    """Merge the methods' certificates, compare them, choose the network that `predict` uses, and
    write certificate.json."""
    write_certificate(
        job.output, content(job, list(map(read_certificate, job.inputs.certificates)))
    )
