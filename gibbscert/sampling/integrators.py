"""Integrate H = β·U(z) + |z|²/2 + |u|²/2 by one reversible, volume-preserving step.

z is the position and u the momentum. Both properties hold for any force that depends on the
position alone.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from gibbscert.sampling.potential import Potential, State


class Trajectory(NamedTuple):
    """This holds chains in mid-trajectory. A step changes the first three fields.

    All but `ramp` are [chains, dimension].
    """

    position: Tensor
    momentum: Tensor
    gradient: Tensor
    pace: Tensor  # step size × M^(-1/2)
    cos: Tensor  # the cosine of the pace
    sin: Tensor
    kick: Tensor  # -β·pace/2
    ramp: Tensor  # the widths over which the force smooths kinks; empty for none


Integrator = Callable[[Potential, Trajectory], Trajectory]


def starting(state: State, beta: float, pace: Tensor, ramp: Tensor) -> Trajectory:
    moving = state.position, state.momentum, state.gradient
    return Trajectory(*moving, pace, pace.cos(), pace.sin(), pace * (-beta / 2), ramp)


def rotated(z: Tensor, u: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    """Return z and u after the exact flow of the prior and the kinetic energy, a rotation."""
    return (cos * z).addcmul_(sin, u), (cos * u).addcmul_(sin, z, value=-1)


def split(potential: Potential, now: Trajectory) -> Trajectory:
    """Take a step of split HMC: half a kick from β∇U, the exact rotation, and half a kick."""
    u = torch.addcmul(now.momentum, now.kick, now.gradient)
    z, u = rotated(now.position, u, now.cos, now.sin)
    gradient = potential.force(z, now.ramp).gradient
    return now._replace(position=z, momentum=u.addcmul_(now.kick, gradient), gradient=gradient)


def leapfrog(potential: Potential, now: Trajectory) -> Trajectory:
    """Take a plain leapfrog step, in which the prior is one more force."""

    def kicked(z: Tensor, u: Tensor, gradient: Tensor) -> Tensor:
        return torch.addcmul(u, now.kick, gradient).addcmul_(now.pace, z, value=-0.5)

    u = kicked(now.position, now.momentum, now.gradient)
    z = torch.addcmul(now.position, now.pace, u)
    gradient = potential.force(z, now.ramp).gradient
    return now._replace(position=z, momentum=kicked(z, u, gradient), gradient=gradient)
