"""Write gibbs/free_energy.json: lower and upper limits of the free energy F = -log Z, beside its
estimates by thermodynamic integration."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gibbscert.base import hdf5
from gibbscert.base.errors import StaleInputError
from gibbscert.base.files import write_json
from gibbscert.bounds import free_energy
from gibbscert.certificate.schema import Certificate, read_certificate
from gibbscert.certificate.sections import Gibbs
from gibbscert.jobs.job import Job
from gibbscert.methods.gibbs.spec import BothSides


def _another_run(file: Path) -> StaleInputError:
    return StaleInputError(
        f"{file} was made from other rows, settings or draws than the certificate. Delete it and "
        "run again."
    )


def _paths(files: Sequence[Path], direction: str, certificate: Certificate) -> list[hdf5.Artifact]:
    """Return the stored paths, after checking that they were made from the certificate's rows,
    prior and settings."""
    provenance, paths = certificate["provenance"], [hdf5.read(file, "work") for file in files]
    stages = provenance["stages"]
    rows = stages["features"]["digest"] if "features" in stages else provenance["data_digest"]
    settings = {key: provenance["config"][key] for key in ("loss", "lambda")}
    settings |= {"seed": provenance["seed"], "direction": direction}
    for number, (file, path) in enumerate(zip(files, paths, strict=True)):
        inputs = path.meta["inputs"]["data"], path.meta["inputs"]["prior"]
        same = inputs == (rows, stages["prior"]["digest"])
        if not same or path.meta["settings"] != {**settings, "path": number}:
            raise _another_run(file)
    return paths


def _require_starts(inputs: BothSides.Inputs, backward: Sequence[hdf5.Artifact]) -> None:
    """Refuse backward paths that did not start from the chains' last draws. The comparison has a
    tolerance, since the weights have been through a change of basis and back in float32."""
    draws = hdf5.read(inputs.chains, "chains", only=["last_weights"])["last_weights"]
    for file, path, draw in zip(inputs.backward, backward, draws, strict=False):
        if not np.allclose(path["weights"], draw, rtol=0, atol=1e-4 * np.abs(draw).max()):
            raise _another_run(file)


def _integrals(gibbs: Gibbs) -> dict[str, dict[str, float]]:
    """Return the free energy by the plain and the corrected trapezium rule, with their errors."""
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
    """Bound the free energy from above by the work of the forward paths, and from below by that of
    the backward paths. Write both limits to gibbs/free_energy.json, as a check on the chains' own
    estimates."""
    certificate = read_certificate(job.inputs.certificate)
    alpha = job.settings.delta / 2 / certificate["provenance"]["config"]["candidates"]
    gibbs = certificate["methods"]["gibbs"]
    forward = _paths(job.inputs.forward, "forward", certificate)
    backward = _paths(job.inputs.backward, "backward", certificate)
    _require_starts(job.inputs, backward)
    ups, downs = ([path.meta["work"] for path in paths] for paths in (forward, backward))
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
        "steps": forward[0].meta["gradients"],
        "integrals": _integrals(gibbs),
        "provenance": job.provenance(),
    }
    write_json(job.output, content)
