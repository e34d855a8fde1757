"""mfvi/certificate.json. The mean-field KL is exact, and its draws are independent."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gibbscert.base import hdf5
from gibbscert.bounds.intervals import Estimate, normal_margin
from gibbscert.certificate.claims import Status
from gibbscert.certificate.entries import Entry, Setting, both_bounds
from gibbscert.certificate.schema import Certificate, write_certificate
from gibbscert.certificate.sections import Fitted, Mean, MeanField
from gibbscert.jobs.job import Job
from gibbscert.measures.totals import LOSSES
from gibbscert.methods.mfvi.spec import Certify
from gibbscert.methods.shared.certifying import Certifying
from gibbscert.methods.shared.spec import CertifySettings


def mean_field_certificates(
    setting: Setting, draws: Mapping[str, np.ndarray], kl: float, lam: float | None
) -> tuple[list[Entry], Fitted]:
    """The entries and the section, from each draw's losses on the training rows."""
    split = {"bound": setting.delta / 2, "risk": setting.delta / 2}
    alpha, entries, means = setting.per_run(split), [], {}
    for loss in LOSSES:
        mean, m = float(draws[loss].mean()), len(draws[loss])
        error = float(draws[loss].std(ddof=1)) / m**0.5
        means[loss] = Mean(mean=mean, mcse=error, thinned_mean=mean, m=m)
        limits: list[tuple[str, Status, float, list[str]]] = [
            ("kl_inverse", "rigorous", Estimate(**means[loss]).upper(alpha["risk"]), []),
            ("asymptotic", "estimate", mean + normal_margin(error, alpha["risk"]), ["normal_mean"]),
        ]
        for interval, status, risk, assumptions in limits:
            entries += both_bounds(
                setting,
                {"method": "mfvi", "loss": loss, "interval": interval, "status": status},
                risk=risk,
                divergence=kl,
                selection_cost=math.log(setting.candidates),
                delta_split=split,
                assumptions=assumptions,
                lam=lam,
            )
    train = {loss: each["mean"] for loss, each in means.items()}
    return entries, {"train": train, "test": {}, "kl": kl, "lambda": lam, "estimates": means}


class _Certified(NamedTuple):
    entries: list[Entry]
    section: Fitted
    meta: dict[str, Any]


def _certified(certifying: Certifying, file: Path) -> _Certified:
    draws = hdf5.read(file, "evaluation")
    certifying.require_same_inputs(draws.meta, file)
    entries, section = mean_field_certificates(
        certifying.setting, draws.group("train"), draws.meta["kl"], draws.meta["lambda"]
    )
    section["test"] = {loss: float(values.mean()) for loss, values in draws.group("test").items()}
    return _Certified(entries, section, draws.meta)


def content(job: Job[Certify.Inputs, CertifySettings]) -> Certificate:
    certifying = Certifying(job)
    entries, plain, meta = _certified(certifying, job.inputs.evaluation)
    section: MeanField = {**plain}
    stages = {"mfvi_train": meta["training"], "mfvi_evaluate": meta["provenance"]}
    for file in job.inputs.weighted:
        weighted = _certified(certifying, file)
        entries += [{**entry, "variant": "weighted"} for entry in weighted.entries]
        choice = weighted.meta["choice"]
        section["weighted"] = {
            **weighted.section,
            "kl_weight": choice["kl_weight"],
            "trials": choice["trials"],
        }
        stages["mfvi_weighted"] = weighted.meta["training"]
        stages["mfvi_weighted_evaluate"] = weighted.meta["provenance"]
    return certifying.content("mfvi", entries, section, stages)


def run(job: Job[Certify.Inputs, CertifySettings]) -> None:
    write_certificate(job.output, content(job))
