"""Chains in ArviZ."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from gibbscert.artifacts import hdf5
from gibbscert.diagnostics.nodes import DIVERGENT


def open_chains(path: str | os.PathLike[str]) -> Any:
    """A chains/beta_<β>.h5 file as `arviz.InferenceData`.

    `posterior` has the losses and ECE of each draw, `sample_stats` the sampler's own record, and
    `thinned` the weights if any were kept.
    """
    import arviz

    chains = hdf5.read(Path(path), "chains", skip=["moments"])
    draws = {name: values.T for name, values in chains.group("draws").items()}
    stats = {name: draws.pop(name) for name in ("accepted", "energy_error")}
    stats["acceptance_rate"] = draws.pop("acceptance")
    stats["diverging"] = stats["energy_error"] > DIVERGENT
    data = arviz.from_dict(posterior=draws, sample_stats=stats, attrs={"beta": chains.meta["beta"]})
    if "weights" in chains.arrays:
        weights = {"weights": np.swapaxes(chains["weights"], 0, 1)}
        data.add_groups(thinned=arviz.dict_to_dataset(weights))
    return data
