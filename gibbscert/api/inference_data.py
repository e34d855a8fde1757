"""Open stored chains in the form that ArviZ takes."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from gibbscert.base import hdf5
from gibbscert.sampling.diagnostics import DIVERGENT


def open_chains(path: str | os.PathLike[str]) -> Any:
    """Return the Gibbs method's chains at one inverse temperature β, for ArviZ.

    Parameters
    ----------
    path : str or path
        A file chains/beta_<β>.h5 in the folder of a result.

    Returns
    -------
    arviz.InferenceData or xarray.DataTree
        The first with ArviZ 0.23, and the second with 1.x. The group `posterior` has each draw's
        losses and expected calibration error. `sample_stats` has what `plot_energy`, `bfmi` and the
        count of divergences need. `thinned` has the weights that `hmc.keep_every` kept, if any,
        under their own draws' numbers.

    Examples
    --------
    These chains are far too short for a certificate.

    >>> import numpy as np, torch, gibbscert
    >>> x = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = (x[:, 0] > 0).astype(int)
    >>> model = torch.nn.Linear(2, 2)
    >>> quick = {"prior": {"variance": 1}, "anneal": {"steps": 12, "pilot_steps": 8}}
    >>> quick |= {"betas": [1], "hmc": {"chains": 2, "warmup": 12, "draws": 20, "steps": 3}}
    >>> quick |= {"free_energy": {"steps": 12, "pilot_steps": 8}}
    >>> _ = gibbscert.certify(model, x, y, methods=["gibbs"], out="run", **quick)
    >>> chains = gibbscert.open_chains("run/chains/beta_1.0.h5")
    >>> chains.posterior["train_zero_one"].shape
    (2, 20)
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
