"""diagnostics.json: the summary and verdict of the chains at every β."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.files import write_json
from gibbscert.diagnostics.nodes import diagnose, summarise
from gibbscert.stages.job import Job


def node_of(path: Path, limits: Mapping[str, float]) -> dict[str, Any]:
    chains = hdf5.read(path, "chains", skip=["weights"])
    draws = {name: values.T for name, values in chains.group("draws").items()}
    node = summarise(chains.meta["beta"], draws, chains.group("moments"), limits)
    kept = ("step_size", "gradients", "inputs", "settings", "provenance")
    return {**node, **{key: chains.meta[key] for key in kept}}


def run(job: Job) -> None:
    nodes = sorted((node_of(path, job.settings) for path in job.inputs), key=lambda n: n["beta"])
    write_json(job.output, {**diagnose(nodes, job.settings), "provenance": job.provenance()})
