"""Check the weights under a structured prior, by mapping their standard normal vector z again."""

from functools import cached_property

import numpy as np
import torch
from torch import nn

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.methods.verification.networks import StoredNetwork
from gibbscert.nn.features.preprocessing import Preprocessing
from gibbscert.nn.prior import Prior
from gibbscert.nn.usermodules.stored_prior import Own, stored_prior

TOLERANCE = 1e-4  # of a network's largest weight


class Latents:
    def __init__(self, checked: StoredNetwork, prior: hdf5.Artifact) -> None:
        self._checked, self._stored = checked, prior

    @cached_property
    def _prior(self) -> Prior:
        """The stored prior. Importing its map runs code, so the files must agree on the map and
        match their digests."""
        evidence, meta = self._checked.evidence, self._checked.network.meta
        keys, given = dict(self._stored.meta["structure"]), evidence.prior_map
        asked = {key: self._checked.config["prior"][key] for key in keys}
        evidence.findings.compare("prior.structure", keys, asked)
        if keys["map"] and given is None and not (evidence.intact and keys == asked):
            raise GibbscertError(
                "The files disagree, so the prior's map was not imported. If you trust it, name "
                "it with --prior-map."
            )
        if keys["map"] and isinstance(given, str):
            keys["map"] = given
        steps = Preprocessing(meta["raw_shape"], meta["preprocessing"])
        shape = steps(torch.zeros(1, *meta["raw_shape"])).shape[1:]
        stored = hdf5.Artifact(self._stored.arrays, {"model": meta["model"], "structure": keys})
        own = Own(evidence.model, given if isinstance(given, nn.Module) else None)
        return stored_prior(stored, shape, meta, own)[1]

    @torch.no_grad()
    def check(self, what: str, latent: np.ndarray | None, weights: np.ndarray) -> None:
        """Check that `weights` are the prior's map of `latent`. Both have a row for each
        network."""
        if not self._stored.meta.get("structure"):
            return
        same = False
        if latent is not None:
            made = self._prior.weights(torch.from_numpy(latent)).numpy()
            allowed = TOLERANCE * np.abs(weights).max(1, keepdims=True)
            same = made.shape == weights.shape and bool((np.abs(made - weights) <= allowed).all())
        self._checked.findings.require(
            same, f"{what}: its weights are not the prior's map of its z"
        )
