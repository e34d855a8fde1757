"""The prior P = N(mean, diag(scale²)). It never sees a row of data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from gibbscert.base.errors import GibbscertError
from gibbscert.models.layout import Layout

_NORMS = (
    nn.LayerNorm,
    nn.GroupNorm,
    nn.RMSNorm,
    nn.modules.batchnorm._NormBase,
)


@dataclass(frozen=True)
class Prior:
    mean: Tensor
    scale: Tensor

    def to(self, device: torch.device) -> "Prior":
        return Prior(self.mean.to(device), self.scale.to(device))


def _truncated_normal(generator: np.random.Generator, size: int) -> np.ndarray:
    draws = generator.standard_normal(size)
    while (outside := np.abs(draws) > 2).any():
        draws[outside] = generator.standard_normal(outside.sum())
    return draws


def fresh_mean(layout: Layout, generator: np.random.Generator) -> Tensor:
    """Weights from a normal with sd 1/√fan_in, cut at ±2 sd; biases 0; gains of norm layers 1.

    Only shapes are read from the module, so weights that it was trained to cannot leak in.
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


def layer_scales(layout: Layout, variance: float | Sequence[float]) -> Tensor:
    """The prior's sd for every weight, from one variance or from one per layer."""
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
