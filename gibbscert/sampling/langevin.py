"""Take a step of unadjusted Langevin dynamics, and find what it adds to the complexity C.

Rotations and refreshments keep N(0, I), and a kick u → u + d(z) is a shear. So C, the sum of d·(u +
d/2) over the kicks, is the log density ratio of a path to its reversal started from the prior. That
holds for any d that depends on the position and the step's number alone.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from gibbscert.sampling.integrators import rotated
from gibbscert.sampling.potential import Potential


class Phase(NamedTuple):
    """This holds whitened positions and momenta, as float64 [chains, dimension].

    It holds no gradient, since a force may not remember an earlier position.
    """

    position: Tensor
    momentum: Tensor


class Move(NamedTuple):
    """These settings define a step, for all chains at once or with a row for each."""

    beta: Tensor
    pace: Tensor  # the angle turned along each axis: step size × M^(-1/2)
    persistence: Tensor  # ρ = exp(-γ·ε), the correlation of the momentum across the refreshment
    ramp: Tensor | None = None  # see `Potential.force`


class Kick(NamedTuple):
    complexity: Tensor  # d·(u + d/2), [chains]
    potential: Tensor  # the force's estimate of U, where the kick was taken


def kick_complexity(momentum: Tensor, push: Tensor) -> Tensor:
    """Return the change in |u|²/2 when `push` is added to the momentum u."""
    return (push * torch.add(momentum, push, alpha=0.5)).sum(1)


def langevin_step(
    potential: Potential, phase: Phase, move: Move, noise: Tensor
) -> tuple[Phase, Kick]:
    """Return the phase after one step, and what its kick added to C.

    A step is half a rotation, the kick d = -β·pace·force, half a rotation, and a partial
    refreshment of the momentum by `noise`.
    """
    half = move.pace / 2
    cos, sin = half.cos(), half.sin()
    z, u = rotated(*phase, cos, sin)
    force = potential.force(z, move.ramp)
    push = force.gradient * (-move.beta * move.pace)
    kick = Kick(kick_complexity(u, push), force.estimate)
    z, u = rotated(z, u.add_(push), cos, sin)
    u.mul_(move.persistence).addcmul_(noise, (1 - move.persistence.square()).sqrt())
    return Phase(z, u), kick
