"""Chains in ArviZ."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from gibbscert.base import hdf5
from gibbscert.sampling.diagnostics import DIVERGENT


def open_chains(path: str | os.PathLike[str]) -> Any:
    """A chains/beta_<β>.h5 file as ArviZ takes it: `InferenceData`, or from 1.0 a `DataTree`.

    `posterior` has the losses and ECE of each draw, `sample_stats` the sampler's own record, and
    `thinned` the weights if any were kept, under their own draws' numbers.
    """
    import arviz
    import xarray

    chains = hdf5.read(Path(path), "chains", skip=["moments"])
    draws = {name: values.T for name, values in chains.group("draws").items()}
    recorded = ("accepted", "energy_error", "energy")  # format 1 has no energy
    stats = {name: draws.pop(name) for name in recorded if name in draws}
    stats["acceptance_rate"] = draws.pop("acceptance")
    stats["diverging"] = stats["energy_error"] > DIVERGENT
    if step_size := chains.meta["step_size"]:
        stats["step_size"] = np.full(stats["diverging"].shape, step_size)
    groups = {
        "posterior": arviz.dict_to_dataset(draws),
        "sample_stats": arviz.dict_to_dataset(stats),
    }
    if "weights" in chains.arrays:
        weights = np.swapaxes(chains["weights"], 0, 1)
        every = chains.meta["settings"]["hmc"]["keep_every"]
        numbers = every * np.arange(1, weights.shape[1] + 1) - 1
        groups["thinned"] = arviz.dict_to_dataset({"weights": weights}, coords={"draw": numbers})
    data: Any
    if arviz.__version__.startswith("0."):
        data = arviz.InferenceData(**groups)
    else:
        data = xarray.DataTree.from_dict(groups)
    data.attrs = {"beta": chains.meta["beta"]}
    return data
