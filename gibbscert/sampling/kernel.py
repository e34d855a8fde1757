"""Make one Metropolised Hamiltonian transition, without copying anything from the device."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from gibbscert.sampling.graphs import Resident
from gibbscert.sampling.integrators import Integrator, Trajectory, split, starting
from gibbscert.sampling.noise import Noise
from gibbscert.sampling.potential import Potential, State, either


@dataclass(frozen=True)
class Tuning:
    """These settings define a transition. None of them changes the invariant distribution."""

    step_size: float | Tensor  # or one for each chain, [chains, 1]
    steps: int
    inverse_root_mass: Tensor  # M^(-1/2), [dimension] or [chains, dimension]
    persistence: float = 0.0  # correlation of the momentum across a refreshment
    jitter: float = 0.2  # the step size is uniform within this share of its value
    ramp: Tensor | None = None  # see `Potential.force`; the state's gradient must use the same


class Info(NamedTuple):
    acceptance: Tensor  # the probability with which each chain's proposal is accepted
    accepted: Tensor
    energy_error: Tensor  # +inf for a proposal that is not finite


def _energy_change(old: State, new: State, beta: float) -> Tensor:
    quadratic = (new.position - old.position) * (new.position + old.position)
    quadratic.addcmul_(new.momentum - old.momentum, new.momentum + old.momentum)
    change = beta * (new.potential - old.potential) + quadratic.sum(1) / 2
    return change.nan_to_num(torch.inf, torch.inf, torch.inf)


class Kernel:
    """This is HMC's transition: refresh the momentum in part, integrate, and accept or reject.

    It leaves π_β × N(0, I) invariant.

    The force drives the trajectory, and the test at its end uses the exact energy. A rejection
    keeps the position and negates the momentum; without that, a persistent momentum would bias the
    chain. One kernel serves one number of chains.

    With the potential's `halves` (A, B), a step calls the integrator twice at half the size, so the
    kicks take turns: B, A, B, …, A, B. That reads the same backwards, so the trajectory is still
    reversible, if its state comes from `with_gradient`. The stiff directions that A and B share
    get twice as many kicks at the same cost.
    """

    def __init__(
        self, potential: Potential, integrator: Integrator = split, halves: Sequence[Potential] = ()
    ) -> None:
        self.potential, self.integrator, self._turns = potential, integrator, halves or [potential]
        self._resident: Resident[Trajectory] | None = None

    def with_gradient(self, state: State, ramp: Tensor | None = None) -> State:
        """Return the state with the gradient that a transition starts from: the one it ends on."""
        return state._replace(gradient=self._turns[-1].force(state.position, ramp).gradient)

    def _proposal(self, start: Trajectory, steps: int) -> State:
        """Return the state at the end of a trajectory of `steps` steps, with its exact energy."""
        if self._resident is None or self._resident.state.ramp.shape != start.ramp.shape:
            self._resident = Resident(start)
        self._resident.set(**start._asdict())
        for _ in range(steps):
            for turn, source in enumerate(self._turns):
                step = partial(self.integrator, source)
                self._resident.apply(step, turn, self.potential.revision)
        end = self._resident.state
        return State(end.position, end.momentum, *self.potential.energy(end.position), end.gradient)

    def __call__(
        self, noise: Noise, state: State, beta: float, tuning: Tuning
    ) -> tuple[State, Info]:
        """Return the chains' state after one transition at β, and which proposals were accepted."""
        like = state.position
        fresh = noise.normal(like.shape, like).mul_((1 - tuning.persistence**2) ** 0.5)
        lot, threshold = noise.uniform((len(like), 2), like).unbind(1)
        step_size = tuning.step_size * (1 + tuning.jitter * (2 * lot[:, None] - 1))
        ramp = like.new_zeros(0) if tuning.ramp is None else tuning.ramp

        state = state._replace(momentum=fresh.add_(state.momentum, alpha=tuning.persistence))
        pace = step_size / len(self._turns) * tuning.inverse_root_mass
        start = starting(state, beta, pace, ramp)
        proposal = self._proposal(start, tuning.steps)
        error = _energy_change(state, proposal, beta)
        acceptance = (-error).clamp_max(0).exp()
        accepted = threshold < acceptance
        rejection = state._replace(momentum=-state.momentum)
        return either(accepted, proposal, rejection), Info(acceptance, accepted, error)
