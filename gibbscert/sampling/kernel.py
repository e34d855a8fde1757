"""One Metropolised Hamiltonian transition."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gibbscert.sampling.integrators import Integrator, split
from gibbscert.sampling.potential import Potential, State, either, normals


@dataclass(frozen=True)
class Tuning:
    """Everything that sets a transition. No value of it changes the invariant distribution."""

    step_size: float
    steps: int
    inverse_root_mass: Tensor  # M^(-1/2), [dimension]
    persistence: float = 0.0  # correlation of the momentum across a refreshment
    jitter: float = 0.2  # the step size is uniform within this share of its value


class Info(NamedTuple):
    acceptance: Tensor  # the probability
    accepted: Tensor
    energy_error: Tensor  # +inf for a proposal that is not finite


def _energy_change(old: State, new: State, beta: Tensor) -> Tensor:
    quadratic = (new.position - old.position) * (new.position + old.position)
    quadratic.addcmul_(new.momentum - old.momentum, new.momentum + old.momentum)
    change = beta * (new.potential - old.potential) + quadratic.sum(1) / 2
    return change.nan_to_num(torch.inf, torch.inf, torch.inf)


class Kernel:
    """Leaves π_β × N(0, I) invariant: refresh the momentum in part, integrate, accept or reject.

    A rejection keeps the position and negates the momentum; without that, a persistent momentum
    would bias the chain.
    """

    def __init__(self, potential: Potential, integrator: Integrator = split) -> None:
        self.potential, self.integrator = potential, integrator

    def __call__(
        self, generators: Sequence[np.random.Generator], state: State, beta: float, tuning: Tuning
    ) -> tuple[State, Info]:
        like = self.potential.scale
        noise = normals(generators, like).mul_((1 - tuning.persistence**2) ** 0.5)
        uniforms = torch.from_numpy(np.stack([g.random(2) for g in generators])).to(like)
        step_size = tuning.step_size * (1 + tuning.jitter * (2 * uniforms[:, :1] - 1))
        temperature = like.new_full((), beta)

        state = state._replace(momentum=noise.add_(state.momentum, alpha=tuning.persistence))
        pace = step_size * tuning.inverse_root_mass
        proposal = self.integrator(self.potential, state, temperature, pace, tuning.steps)
        error = _energy_change(state, proposal, temperature)
        acceptance = (-error).clamp_max(0).exp()
        accepted = uniforms[:, 1] < acceptance
        rejection = state._replace(momentum=-state.momentum)
        return either(accepted, proposal, rejection), Info(acceptance, accepted, error)
