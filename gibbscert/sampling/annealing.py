"""Run annealed importance sampling with Metropolised transitions.

Start from the prior, w₀ ~ P, and draw w_k ~ T_k(w_{k-1}), where T_k leaves π_{β_k} invariant. The
work W and the complexity C are

    W_k = Σ_{j≤k} (β_j - β_{j-1})·U(w_{j-1})        C_k = W_k - β_k·U(w_k)

and E[exp(-C_k)·f(w_k)] = E_P[f], however badly the kernels mix. That needs kernels fixed before the
path starts, so this module imports nothing that adapts: a path reads a `Plan` and never writes one.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gibbscert.sampling.kernel import Info, Kernel, Tuning
from gibbscert.sampling.noise import Noise
from gibbscert.sampling.plan import Plan, Timetable
from gibbscert.sampling.potential import (
    Potential,
    Saved,
    State,
    from_prior,
    path_noise,
    to_arrays,
    to_state,
    to_tensor,
)


class Annealing(ABC):
    """This walks a batch of paths along `betas` and sums their work. A subclass moves them."""

    def __init__(self, potential: Potential, betas: np.ndarray, state: State) -> None:
        if betas[0] != 0 or not (np.diff(betas) > 0).all():
            raise ValueError("a schedule starts at β = 0 and rises")
        self.potential, self.betas, self.state = potential, betas, state
        self.step, self.work = 0, torch.zeros_like(state.potential)

    @abstractmethod
    def _transition(self, step: int, state: State, beta: float) -> tuple[State, Info]:
        """Return the state after one transition, which must leave π_β invariant, and its `Info`."""

    @property
    def done(self) -> bool:
        return self.step == len(self.betas) - 1

    @property
    def beta(self) -> float:
        return float(self.betas[self.step])

    @property
    def complexity(self) -> Tensor:
        return self.work - self.beta * self.state.potential

    def advance(self) -> Info:
        """Add Δβ·U at the old position to the work, and then make a transition at the new β."""
        step, beta = self.step + 1, float(self.betas[self.step + 1])
        work = self.work + (beta - self.beta) * self.state.potential
        self.state, info = self._transition(step, self.state, beta)
        self.step, self.work = step, work
        return info

    def snapshot(self) -> Saved:
        return to_arrays(self.state, work=self.work), {"step": self.step}

    def restore(self, arrays: Mapping[str, np.ndarray], numbers: Mapping[str, Any]) -> None:
        self.state = to_state(arrays, self.potential)
        self.work, self.step = to_tensor(arrays["work"], self.work), numbers["step"]


class _Planned(Annealing):
    def __init__(self, potential: Potential, plan: Plan, noise: Noise, paths: int) -> None:
        super().__init__(potential, plan.betas, from_prior(potential, noise, paths))
        self._plan, self._timetable = plan, Timetable([plan], potential.scale)
        self._noise, self._kernel = noise, Kernel(potential)

    def _transition(self, step: int, state: State, beta: float) -> tuple[State, Info]:
        plan, counter = self._plan, self.work.new_full((1,), step, dtype=torch.long)
        root = self._timetable.inverse_root_mass(counter)
        tuning = Tuning(float(plan.step_sizes[step]), plan.leapfrog_steps, root, plan.persistence)
        return self._kernel(self._noise.child("step", step), state, beta, tuning)


def certified_paths(
    potential: Potential, plan: Plan, seed: int, numbers: Sequence[int]
) -> Annealing:
    """Return the paths with these numbers as one batch, ready for their first step.

    The caller passes no generator and no starting point: both come from each path's own stream.
    """
    return _Planned(potential, plan, path_noise(seed, numbers), len(numbers))
