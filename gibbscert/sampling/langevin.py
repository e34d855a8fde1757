"""One step of Langevin dynamics without a Metropolis test, and what it adds to the complexity C.

Rotations and refreshments keep N(0, I), and a kick u → u + d(z) is a shear. So C, the sum of
d·(u + d/2) over the kicks, is the log density ratio of a path to its reversal started from the
prior. That holds for any d that depends on the position and the step's number alone.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from gibbscert.sampling.potential import Potential


class Phase(NamedTuple):
    """Whitened positions and momenta, float64 [chains, dimension]. It holds no gradient, since a
    force may not remember an earlier position."""

    position: Tensor
    momentum: Tensor


class Move(NamedTuple):
    """Everything that sets a step."""

    beta: float
    pace: Tensor  # the angle turned along each axis: step size × M^(-1/2)
    persistence: float  # ρ, the correlation of the momentum across the refreshment


class Kick(NamedTuple):
    complexity: Tensor  # d·(u + d/2), [chains]
    potential: Tensor  # U, where the kick was taken


def persistence_over(step_size: float, friction: float) -> float:
    """ρ = exp(-γ·ε)."""
    return math.exp(-friction * step_size)


def _rotated(phase: Phase, cos: Tensor, sin: Tensor) -> Phase:
    z, u = phase
    return Phase((cos * z).addcmul_(sin, u), (cos * u).addcmul_(sin, z, value=-1))


def kick_complexity(momentum: Tensor, push: Tensor) -> Tensor:
    """The change in |u|²/2, from the momentum before the kick."""
    return (push * torch.add(momentum, push, alpha=0.5)).sum(1)


def langevin_step(
    potential: Potential, phase: Phase, move: Move, noise: Tensor
) -> tuple[Phase, Kick]:
    """Half a rotation, the kick d = -β·pace·∇U, half a rotation, and a refreshment by `noise`."""
    cos, sin = (move.pace / 2).cos(), (move.pace / 2).sin()
    z, u = _rotated(phase, cos, sin)
    value, gradient = potential(z)
    push = gradient * (-move.beta * move.pace)
    kick = Kick(kick_complexity(u, push), value)
    z, u = _rotated(Phase(z, u + push), cos, sin)
    u.mul_(move.persistence).add_(noise, alpha=math.sqrt(1 - move.persistence**2))
    return Phase(z, u), kick
