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

LEVEL_SHIFT = 0.1  # so a level goes round its interval in 20 transitions


@dataclass(frozen=True)
class Tuning:
    """These settings define a transition. None of them changes the invariant distribution."""

    step_size: float | Tensor  # or one for each chain, [chains, 1]
    steps: int
    inverse_root_mass: Tensor  # M^(-1/2), [dimension] or [chains, dimension]
    # The correlation of the momentum across a refreshment: one for all axes, or one for each.
    persistence: float | Tensor = 0.0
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


def first_level(noise: Noise, like: Tensor) -> Tensor:
    """Return a level for each chain, uniform on [-1, 1). `like` is [chains]."""
    return 2 * noise.uniform(like.shape, like) - 1


def next_level(level: Tensor, info: Info) -> Tensor:
    """Return the levels for the next transition, in the Metropolis test of Neal (2020).

    A level is uniform on [-1, 1) and independent of the state, so it can serve as the test's random
    number. An accepted proposal rescales it so that level × density stays the same, which keeps
    that law, and so does a shift round the interval. As the level moves slowly, rejections come in
    runs, and the momentum is reversed less often in between.
    """
    kept = torch.where(info.accepted, level / (-info.energy_error).exp(), level)
    return (kept + (1 + LEVEL_SHIFT)).remainder(2) - 1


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
        self, noise: Noise, state: State, beta: float, tuning: Tuning, level: Tensor | None = None
    ) -> tuple[State, Info]:
        """Return the chains' state after one transition at β, and which proposals were accepted.

        A proposal is accepted if its probability exceeds a fresh uniform number, or else the size
        of the chain's `level`; see `next_level`.
        """
        like = state.position
        kept = tuning.persistence * torch.ones_like(like[0])
        fresh = noise.normal(like.shape, like).mul_((1 - kept.square()).sqrt())
        lot, threshold = noise.uniform((len(like), 2), like).unbind(1)
        step_size = tuning.step_size * (1 + tuning.jitter * (2 * lot[:, None] - 1))
        ramp = like.new_zeros(0) if tuning.ramp is None else tuning.ramp

        state = state._replace(momentum=fresh.addcmul_(state.momentum, kept))
        pace = step_size / len(self._turns) * tuning.inverse_root_mass
        start = starting(state, beta, pace, ramp)
        proposal = self._proposal(start, tuning.steps)
        error = _energy_change(state, proposal, beta)
        acceptance = (-error).clamp_max(0).exp()
        accepted = (threshold if level is None else level.abs()) < acceptance
        rejection = state._replace(momentum=-state.momentum)
        return either(accepted, proposal, rejection), Info(acceptance, accepted, error)
