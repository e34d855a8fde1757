"""Write mfvi/certificate.json. The mean-field KL is exact, and its draws are independent."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gibbscert.base import hdf5
from gibbscert.bounds.intervals import Estimate, normal_margin
from gibbscert.certificate.claims import Claim, Status, measure_of
from gibbscert.certificate.schema import Certificate, write_certificate
from gibbscert.certificate.sections import Fitted, Mean, MeanField
from gibbscert.jobs.job import Job
from gibbscert.measures.totals import LOSSES
from gibbscert.methods.mfvi.spec import CertifyMfvi
from gibbscert.methods.shared.certifying import Certifying
from gibbscert.methods.shared.pac_bayes import Setting, both_bounds
from gibbscert.methods.shared.spec import CertifySettings


def mean_field_claims(
    setting: Setting, draws: Mapping[str, np.ndarray], kl: float, lam: float | None
) -> tuple[list[Claim], Fitted]:
    """Return a mean-field posterior's claims and its section of the certificate, from each draw's
    losses on the training rows."""
    split = {"bound": setting.delta / 2, "risk": setting.delta / 2}
    alpha, claims, means = setting.per_run(split), [], {}
    for loss in LOSSES:
        mean, m = float(draws[loss].mean()), len(draws[loss])
        error = float(draws[loss].std(ddof=1)) / m**0.5
        means[loss] = Mean(mean=mean, mcse=error, thinned_mean=mean, m=m)
        limits: list[tuple[str, Status, float, list[str]]] = [
            ("kl_inverse", "rigorous", Estimate(**means[loss]).upper(alpha["risk"]), []),
            ("asymptotic", "estimate", mean + normal_margin(error, alpha["risk"]), ["normal_mean"]),
        ]
        for interval, status, risk, assumptions in limits:
            claims += both_bounds(
                setting,
                {
                    "method": "mfvi",
                    "measure": measure_of(loss),
                    "interval": interval,
                    "status": status,
                },
                risk=risk,
                divergence=kl,
                selection_cost=math.log(setting.candidates),
                delta_split=split,
                assumptions=assumptions,
                lam=lam,
            )
    train = {loss: each["mean"] for loss, each in means.items()}
    return claims, {"train": train, "test": {}, "kl": kl, "lambda": lam, "estimates": means}


class _CertifiedFit(NamedTuple):
    claims: list[Claim]
    section: Fitted
    meta: dict[str, Any]


def _certified(certifying: Certifying, file: Path) -> _CertifiedFit:
    """Return the claims on one mean-field posterior, from the losses of its draws in `file`."""
    draws = hdf5.read(file, "evaluation")
    certifying.require_same_inputs(draws.meta, file)
    claims, section = mean_field_claims(
        certifying.setting, draws.group("train"), draws.meta["kl"], draws.meta["lambda"]
    )
    section["test"] = {loss: float(values.mean()) for loss, values in draws.group("test").items()}
    return _CertifiedFit(claims, section, draws.meta)


def content(job: Job[CertifyMfvi.Inputs, CertifySettings]) -> Certificate:
    """Return the certificate of the mean-field posterior, with that of the weighted one if it was
    fitted."""
    certifying = Certifying(job)
    claims, plain, meta = _certified(certifying, job.inputs.evaluation)
    section: MeanField = {**plain}
    stages = {"mfvi_train": meta["training"], "mfvi_evaluate": meta["provenance"]}
    for file in job.inputs.weighted:
        weighted = _certified(certifying, file)
        claims += [{**claim, "variant": "weighted"} for claim in weighted.claims]
        choice = weighted.meta["choice"]
        section["weighted"] = {
            **weighted.section,
            "kl_weight": choice["kl_weight"],
            "trials": choice["trials"],
        }
        stages["mfvi_weighted"] = weighted.meta["training"]
        stages["mfvi_weighted_evaluate"] = weighted.meta["provenance"]
    return certifying.content("mfvi", claims, section, stages)


def run(job: Job[CertifyMfvi.Inputs, CertifySettings]) -> None:
    """Bound the risk of each mean-field posterior from its exact KL and its draws' losses, and
    write mfvi/certificate.json."""
    write_certificate(job.output, content(job))
