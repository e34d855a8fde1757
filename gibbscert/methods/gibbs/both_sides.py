"""gibbs/free_energy.json: limits of F = -log Z from both sides, beside the ladder's integrals."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.certificate import Certificate, read_certificate
from gibbscert.artifacts.files import write_json
from gibbscert.bounds import free_energy
from gibbscert.bounds.sections import Gibbs
from gibbscert.errors import GibbscertError
from gibbscert.methods.gibbs.spec import BothSides
from gibbscert.runtime.job import Job


def _paths(files: Sequence[Path], direction: str, certificate: Certificate) -> list[dict[str, Any]]:
    paths = [hdf5.read(file, "work", only=[]).meta for file in files]
    prior = certificate["provenance"]["stages"]["prior"]["digest"]
    for number, (file, path) in enumerate(zip(files, paths, strict=True)):
        if (path["inputs"]["prior"], path["direction"], path["path"]) != (prior, direction, number):
            raise GibbscertError(f"{file} belongs to another run. Delete it and run again.")
    return paths


def _integrals(gibbs: Gibbs) -> dict[str, dict[str, float]]:
    sums: dict[str, Any] = {"trapezium": gibbs, "corrected": gibbs["corrected"]}
    return {
        rule: {
            "value": each["neg_log_z"],
            "mcse": each["neg_log_z_mcse"],
            "discretisation_error": each["discretisation_error"],
        }
        for rule, each in sums.items()
    }


def run(job: Job[BothSides.Inputs, BothSides.Settings]) -> None:
    certificate, alpha = read_certificate(job.inputs.certificate), job.settings.delta / 2
    gibbs = certificate["methods"]["gibbs"]
    forward = _paths(job.inputs.forward, "forward", certificate)
    backward = _paths(job.inputs.backward, "backward", certificate)
    ups, downs = ([path["work"] for path in paths] for paths in (forward, backward))
    upper = free_energy.upper_limit(ups, alpha, certificate["n"] * gibbs["lambda"])
    lower = free_energy.lower_limit(downs, alpha)
    failed = 1 in gibbs["failed_betas"] or lower > upper
    content = {
        "experiment": certificate["experiment"],
        "delta": job.settings.delta,
        "lower": lower,
        "upper": upper,
        "status": "failed_diagnostics" if failed else "estimate",
        "works": {"forward": ups, "backward": downs},
        "steps": forward[0]["gradients"],
        "integrals": _integrals(gibbs),
        "provenance": job.provenance(),
    }
    write_json(job.output, content)
