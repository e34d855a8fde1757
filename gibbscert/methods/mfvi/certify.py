"""mfvi/certificate.json."""

from pathlib import Path
from typing import Any, NamedTuple

from gibbscert.base import hdf5
from gibbscert.bounds.mean_field import mean_field_certificates
from gibbscert.certificate.entries import Entry
from gibbscert.certificate.schema import Certificate, write_certificate
from gibbscert.certificate.sections import Fitted, MeanField
from gibbscert.jobs.job import Job
from gibbscert.methods.mfvi.spec import Certify
from gibbscert.methods.shared.certifying import Certifying
from gibbscert.methods.shared.spec import Claim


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


def content(job: Job[Certify.Inputs, Claim]) -> Certificate:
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


def run(job: Job[Certify.Inputs, Claim]) -> None:
    write_certificate(job.output, content(job))
