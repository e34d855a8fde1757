"""mfvi/certificate.json."""

from gibbscert.artifacts import hdf5
from gibbscert.bounds.mean_field import mean_field_certificates
from gibbscert.stages.certifying import Certifying
from gibbscert.stages.job import Job


def run(job: Job) -> None:
    certifying, draws = Certifying(job), hdf5.read(job.inputs[2], "evaluation")
    certifying.require_same_inputs(draws.meta, job.inputs[2])
    entries, section = mean_field_certificates(
        certifying.setting, draws.group("train"), draws.meta["kl"], draws.meta["lambda"]
    )
    section["test"] = {loss: float(values.mean()) for loss, values in draws.group("test").items()}
    stages = {"mfvi_train": draws.meta["training"], "mfvi_evaluate": draws.meta["provenance"]}
    certifying.write("mfvi", entries, section, stages)
