"""What the sampler knows of its target, π_β(z) ∝ exp(-β·U(z))·N(z; 0, I)."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from gibbscert.base.streams import Streams


class Potential(Protocol):
    """Positions are float64, [chains, dimension]."""

    @property
    def scale(self) -> Tensor:
        """The prior's sd along each axis before whitening. It also gives dimension and device."""

    def __call__(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """U [chains] and its gradient. U must be a deterministic function of z."""

    def curvature(self, z: Tensor) -> Tensor:
        """A rough, non-negative diagonal of U's Hessian near the positions, [dimension]."""


class State(NamedTuple):
    """Chains at one moment. The momentum is whitened, M^(-1/2)·p: N(0, I) in any metric."""

    position: Tensor
    momentum: Tensor
    potential: Tensor
    gradient: Tensor


def either(first: Tensor, one: State, other: State) -> State:
    """`one` for the chains where `first` holds, and `other` for the rest."""

    def choose(a: Tensor, b: Tensor) -> Tensor:
        return torch.where(first if a.ndim == 1 else first[:, None], a, b)

    return State(*map(choose, one, other))


def normals(generators: Sequence[np.random.Generator], like: Tensor) -> Tensor:
    """One standard normal vector per generator. They are drawn on the host for every device."""
    return torch.from_numpy(np.stack([g.standard_normal(len(like)) for g in generators])).to(like)


def from_prior(potential: Potential, chains: Sequence[Streams]) -> State:
    """An exact draw of position and momentum at β = 0."""
    generators = [chain.generator("start") for chain in chains]
    position = normals(generators, potential.scale)
    return State(position, normals(generators, potential.scale), *potential(position))
