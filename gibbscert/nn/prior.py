"""Define the prior over weights, w = mean + scale·S(v) with v ~ N(0, I).

S is a `Structure`, or else the identity. Nothing here ever sees a row of data.
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gibbscert.base.errors import GibbscertError, listed
from gibbscert.nn.layout import Layout, by_name
from gibbscert.nn.structure import Structure

_NORMS = (
    nn.LayerNorm,
    nn.GroupNorm,
    nn.RMSNorm,
    nn.modules.batchnorm._NormBase,
)


@dataclass(frozen=True)
class Prior:
    """This is a prior over flat weights: Gaussian, unless a `structure` transforms its noise."""

    mean: Tensor
    scale: Tensor
    structure: Structure | None = None

    def to(self, device: torch.device) -> "Prior":
        structure = copy.deepcopy(self.structure).to(device) if self.structure else None
        return Prior(self.mean.to(device), self.scale.to(device), structure)

    @property
    def gaussian(self) -> tuple[Tensor, Tensor]:
        """Return the mean and sd of the latent vector: v, or without a structure the weights."""
        if not self.structure:
            return self.mean, self.scale
        return self.mean.new_zeros(self.structure.size), self.mean.new_ones(self.structure.size)

    def weights(self, latent: Tensor) -> Tensor:
        """Return the weights [chains, weights] that latent vectors [chains, size] stand for."""
        if not self.structure:
            return latent
        return torch.addcmul(self.mean, self.scale, self.structure(latent))

    def pull_back(self, gradient: Tensor, latent: Tensor) -> Tensor:
        """Turn a gradient in the weights into a gradient in the latent vector."""
        if not self.structure:
            return gradient
        with torch.enable_grad():
            leaf = latent.detach().requires_grad_()
            return torch.autograd.grad((self.weights(leaf) * gradient).sum(), leaf)[0]


def _truncated_normal(generator: np.random.Generator, size: int) -> np.ndarray:
    draws = generator.standard_normal(size)
    while (outside := np.abs(draws) > 2).any():
        draws[outside] = generator.standard_normal(outside.sum())
    return draws


def fresh_mean(layout: Layout, generator: np.random.Generator) -> Tensor:
    """Return a random initialisation of the weights, to serve as the prior's mean.

    Weights are normal with sd 1/√fan_in, cut at ±2 sd. Biases are 0, and the gains of normalisation
    layers 1. Only shapes are read from the module, so its trained weights cannot leak in.
    """
    parts = []
    for name, shape in layout.shapes.items():
        owner, _, role = name.rpartition(".")
        if isinstance(layout.module.get_submodule(owner), _NORMS):
            parts.append(np.full(shape.numel(), float(role == "weight")))
        elif len(shape) < 2:
            parts.append(np.zeros(shape.numel()))
        else:
            parts.append(_truncated_normal(generator, shape.numel()) / shape[1:].numel() ** 0.5)
    return torch.from_numpy(np.concatenate(parts)).float()


def _named_scales(layout: Layout, variances: Mapping[str, Any]) -> Tensor:
    """Return the prior's sd for every weight, from variances that are given by parameter name."""
    own, parts = by_name("prior.variance", variances, layout.shapes), []
    if missing := [name for name in layout.shapes if name not in own]:
        raise GibbscertError(
            f'prior.variance has no value for {listed(missing)}. Add "*" for those.'
        )
    for name, shape in layout.shapes.items():
        try:
            parts.append(np.broadcast_to(own[name], shape).ravel())
        except ValueError:
            raise GibbscertError(
                f"prior.variance: the values for {name!r} have the shape "
                f"{list(np.shape(own[name]))}, which does not broadcast to {list(shape)}."
            ) from None
    if not (joined := np.concatenate(parts)).any():
        raise GibbscertError("prior.variance is 0 for every weight, so there is nothing to sample.")
    return torch.from_numpy(np.sqrt(joined)).float()


def layer_scales(layout: Layout, variance: float | Sequence[float] | Mapping[str, Any]) -> Tensor:
    """Return the prior's sd for every weight, from one variance, one per layer, or some by name."""
    if isinstance(variance, Mapping):
        return _named_scales(layout, variance)
    owners = [name.rpartition(".")[0] for name in layout.shapes]
    layers = list(dict.fromkeys(owners))
    variances = list(variance) if isinstance(variance, Sequence) else [variance] * len(layers)
    if len(variances) != len(layers):
        raise GibbscertError(
            f"prior.variance lists {len(variances)} values, but the network has {len(layers)} "
            "layers. Give one per layer, or a single number."
        )
    scales = torch.tensor([variances[layers.index(owner)] ** 0.5 for owner in owners])
    return scales.repeat_interleave(torch.tensor(layout.sizes))
