"""Summarise and judge the chains at every β, and write diagnostics.json."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gibbscert.base import hdf5
from gibbscert.base.files import write_json
from gibbscert.jobs.job import Job
from gibbscert.methods.gibbs import keys, spec
from gibbscert.sampling.diagnostics import diagnose, summarise


def node_of(path: Path, limits: Mapping[str, float]) -> dict[str, Any]:
    """Return the summary of one file of chains, with whether it passes the diagnostic `limits`.
    Each β is a node of the quadrature rule, hence the name."""
    chains = hdf5.read(path, "chains", only=["draws", "moments"])
    draws = {name: values.T for name, values in chains.group("draws").items()}
    node = summarise(chains.meta["beta"], draws, chains.group("moments"), limits)
    kept = ("step_size", "gradients", "inputs", "settings", "provenance")
    return {**node, **{key: chains.meta[key] for key in kept}}


def run(job: Job[spec.Diagnostics.Inputs, keys.DiagnosticLimits]) -> None:
    """Summarise the draws at each β, judge them against the limits on R̂, effective sample size,
    acceptance and divergences, and write the result to diagnostics.json."""
    limits = job.settings.as_json()
    nodes = sorted((node_of(path, limits) for path in job.inputs.chains), key=lambda n: n["beta"])
    write_json(job.output, {**diagnose(nodes, limits), "provenance": job.provenance()})
