"""Annealed paths without a Metropolis test, on which β rises at every gradient.

From an exact prior draw, with C_k the sum of the kicks' contributions,
E[exp(-C_k)·f(z_k)] = E_P[f]. That needs moves fixed before the path starts, so this module imports
nothing that adapts.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from gibbscert.base.streams import Streams
from gibbscert.sampling.langevin import Kick, Phase, langevin_step
from gibbscert.sampling.plan import LangevinPlan
from gibbscert.sampling.potential import Potential, normals
from gibbscert.sampling.resumable import Saved, to_tensor

HEAT_MARGIN = 20.0  # nats, for problems so small that their heat is mostly noise


class LangevinPath:
    """A batch of paths. `noise(k)` is the standard normal ξ of step k."""

    def __init__(
        self,
        potential: Potential,
        plan: LangevinPlan,
        start: Phase,
        noise: Callable[[int], Tensor],
    ) -> None:
        self.potential, self.plan, self.phase, self._noise = potential, plan, start, noise
        self.step = 0
        zero = start.position.new_zeros(len(start.position))
        self.complexity = zero
        self.ideal_work = zero  # Σ Δβ·U, which exact dynamics would make equal to C + β·U
        self.heat = zero  # what the steps' errors have added to that

    @property
    def done(self) -> bool:
        return self.step == len(self.plan.betas) - 1

    @property
    def beta(self) -> float:
        return float(self.plan.betas[self.step])

    @property
    def finite(self) -> Tensor:
        return self.complexity.isfinite() & self.phase.position.isfinite().all(1)

    @property
    def overheated(self) -> Tensor:
        """Whether too long a step has cost more than the annealing itself."""
        return self.heat > self.ideal_work + HEAT_MARGIN

    def advance(self) -> Kick:
        step, like = self.step + 1, self.potential.scale
        move = self.plan.move(step, like)
        self.phase, kick = langevin_step(self.potential, self.phase, move, self._noise(step))
        self.complexity = self.complexity + kick.complexity
        self.ideal_work = self.ideal_work + (move.beta - self.beta) * kick.potential
        self.heat = self.complexity + move.beta * kick.potential - self.ideal_work
        self.step = step
        return kick

    def snapshot(self) -> Saved:
        sums = {"complexity": self.complexity, "ideal_work": self.ideal_work, "heat": self.heat}
        tensors = {**self.phase._asdict(), **sums}
        return {name: each.cpu().numpy() for name, each in tensors.items()}, {"step": self.step}

    def restore(self, arrays: Mapping[str, np.ndarray], numbers: Mapping[str, Any]) -> None:
        def saved(name: str) -> Tensor:
            return to_tensor(arrays[name], self.complexity)

        self.phase, self.step = Phase(saved("position"), saved("momentum")), numbers["step"]
        self.ideal_work, self.heat = saved("ideal_work"), saved("heat")
        self.complexity = saved("complexity")


def certified_langevin_paths(
    potential: Potential, plan: LangevinPlan, seed: int, numbers: Sequence[int]
) -> LangevinPath:
    """Paths with these numbers. Their start and their noise come from the paths' own streams."""
    streams = [Streams(seed, "path", number) for number in numbers]
    generators = [stream.generator("start") for stream in streams]
    start = Phase(normals(generators, potential.scale), normals(generators, potential.scale))

    def noise(step: int) -> Tensor:
        return normals([stream.generator("step", step) for stream in streams], potential.scale)

    return LangevinPath(potential, plan, start, noise)
