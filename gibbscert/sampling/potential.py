"""Define what a sampler knows of its target, π_β(z) ∝ exp(-β·U(z))·N(z; 0, I), and its state.

The energy U is exact, and decides what is sampled. The force only proposes moves: any function of
the position will do, and a poor one costs acceptance or complexity, never validity.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gibbscert.base.streams import Streams
from gibbscert.sampling.noise import Noise

Saved = tuple[dict[str, np.ndarray], dict[str, Any]]
_STORED = ("position", "momentum", "potential", "gradient")  # the outputs are as large as the data


class Energy(NamedTuple):
    value: Tensor  # U, [chains]
    outputs: Tensor  # what U was computed from, such as a network's logits; [chains, ...]


class Force(NamedTuple):
    estimate: Tensor  # approximates U; it may tune a sampler, and enters no test or certificate
    gradient: Tensor  # stands in for ∇U


class Layer(NamedTuple):
    size: int  # how many coordinates of z it has
    stiffness: float  # the largest eigenvalue of U's Hessian within it, in a given metric


class Potential(ABC):
    """A subclass gives a sampler the energy U and a force.

    Positions are float64, [chains, dimension]. No result for a chain depends on another.
    """

    scale: Tensor  # the prior's sd along each axis before whitening, [dimension]
    replayable = True  # whether `force` runs the same kernels at every step, as a graph needs
    # Whether it is a perceptron with hidden layers. Its stiff directions then turn as a chain
    # moves, so a diagonal mass that covers them is far too heavy for most others.
    layered = False

    @abstractmethod
    def energy(self, z: Tensor) -> Energy:
        """Return the exact U, which must be a deterministic function of z."""

    @abstractmethod
    def force(self, z: Tensor, ramp: Tensor | None = None) -> Force:
        """Return an approximation of ∇U, with an estimate of U.

        A kink is a jump in the gradient, such as ReLU's at 0. `ramp` has a half-width for each
        entry of `kink_speeds`, over which the force smooths those kinks.
        """

    def halves(self) -> Sequence["Potential"]:
        """Return two potentials whose forces average to this one's, at half its cost each.

        Return none if there are no such two. `Kernel` says what they are for.
        """
        return ()

    def at_step(self, step: int) -> None:
        """Note the step of a Langevin path, counted from 1, that the next force is for."""
        return

    @property
    def revision(self) -> int:
        """Return a number that changes whenever tensors that `force` reads have moved in memory."""
        return 0

    def curvature(self, z: Tensor) -> Tensor:
        """Return a rough, non-negative diagonal of U's Hessian near each position."""
        return torch.zeros_like(z)

    def layers(self, z: Tensor, inverse_root_mass: Tensor) -> list[Layer]:
        """Return the consecutive blocks of z if it is `layered`. Each gets a mass of its own."""
        return []

    def kink_speeds(self, z: Tensor, inverse_root_mass: Tensor) -> Tensor:
        """Return how fast a trajectory crosses each kind of kink that the force can smooth."""
        return z.new_zeros(0)


class State(NamedTuple):
    """This holds a batch of chains at one moment."""

    position: Tensor
    momentum: Tensor  # whitened, M^(-1/2)·p: N(0, I) in any metric
    potential: Tensor  # the exact U
    outputs: Tensor  # what U was computed from
    gradient: Tensor  # the force that a trajectory starts with; see `Kernel.with_gradient`


def state_at(potential: Potential, position: Tensor, momentum: Tensor) -> State:
    gradient = potential.force(position).gradient
    return State(position, momentum, *potential.energy(position), gradient)


def either(first: Tensor, one: State, other: State) -> State:
    """Return the state `one` for the chains where `first` holds, and `other` for the rest."""

    def choose(a: Tensor, b: Tensor) -> Tensor:
        return torch.where(first.view(-1, *[1] * (a.ndim - 1)), a, b)

    return State(*map(choose, one, other))


def path_noise(seed: int, numbers: Sequence[int]) -> Noise:
    """Return the noise of these paths. Each has a stream of its own, whatever batch it is in."""
    return Noise(*(Streams(seed, "path", number) for number in numbers))


def prior_draw(potential: Potential, noise: Noise, chains: int) -> tuple[Tensor, Tensor]:
    """Return an exact draw of the position and the momentum at β = 0."""
    shape, like = (chains, len(potential.scale)), potential.scale
    position, momentum = (noise.child("start", name) for name in ("position", "momentum"))
    return position.normal(shape, like), momentum.normal(shape, like)


def from_prior(potential: Potential, noise: Noise, chains: int) -> State:
    return state_at(potential, *prior_draw(potential, noise, chains))


def on_host(**tensors: Tensor) -> dict[str, np.ndarray]:
    """Return numpy copies of the tensors, for a checkpoint."""
    return {name: tensor.to("cpu", copy=True).numpy() for name, tensor in tensors.items()}


def to_arrays(state: State, **others: Tensor) -> dict[str, np.ndarray]:
    return on_host(**{name: getattr(state, name) for name in _STORED}, **others)


def to_tensor(array: np.ndarray, like: Tensor) -> Tensor:
    return torch.tensor(array, dtype=like.dtype, device=like.device)


def to_state(arrays: Mapping[str, np.ndarray], potential: Potential) -> State:
    """Return the state that `to_arrays` stored. Its outputs are computed again."""
    stored = {name: to_tensor(arrays[name], potential.scale) for name in _STORED}
    return State(**stored, outputs=potential.energy(stored["position"]).outputs)
