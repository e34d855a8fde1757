"""Reversible, volume-preserving maps for H = β·U(z) + |z|²/2 + |u|²/2; u is whitened momentum.

`pace` is step size × M^(-1/2), [chains, dimension]. No function here reads a value back from the
device, so the host can run ahead of a GPU for a whole trajectory.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from gibbscert.sampling.potential import Potential, State

Integrator = Callable[[Potential, State, Tensor, Tensor, int], State]


def split(potential: Potential, state: State, beta: Tensor, pace: Tensor, steps: int) -> State:
    """Half a kick from β∇U, the exact rotation for prior and kinetic energy, half a kick."""
    z, u, value, gradient = state
    cos, sin, kick = pace.cos(), pace.sin(), pace * (-beta / 2)
    for _ in range(steps):
        u = torch.addcmul(u, kick, gradient)
        z, u = (cos * z).addcmul_(sin, u), (cos * u).addcmul_(sin, z, value=-1)
        value, gradient = potential(z)
        u.addcmul_(kick, gradient)
    return State(z, u, value, gradient)


def leapfrog(potential: Potential, state: State, beta: Tensor, pace: Tensor, steps: int) -> State:
    """The plain leapfrog, in which the prior is one more force."""
    z, u, value, gradient = state
    for _ in range(steps):
        u = u - pace / 2 * (z + beta * gradient)
        z = z + pace * u
        value, gradient = potential(z)
        u = u - pace / 2 * (z + beta * gradient)
    return State(z, u, value, gradient)
