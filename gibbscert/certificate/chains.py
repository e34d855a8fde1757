"""The summary of one chains/beta_<β>.h5 file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gibbscert.base import hdf5
from gibbscert.sampling.diagnostics import summarise


def node_of(path: Path, limits: Mapping[str, float]) -> dict[str, Any]:
    chains = hdf5.read(path, "chains", only=["draws", "moments"])
    draws = {name: values.T for name, values in chains.group("draws").items()}
    node = summarise(chains.meta["beta"], draws, chains.group("moments"), limits)
    kept = ("step_size", "gradients", "inputs", "settings", "provenance")
    return {**node, **{key: chains.meta[key] for key in kept}}
