"""Walk annealed Langevin paths, which have no Metropolis test and raise β at every gradient.

From an exact prior draw, with C_k the sum of the kicks' contributions, E[exp(-C_k)·f(z_k)] =
E_P[f]. That needs moves fixed before the path starts, so this module imports nothing that adapts.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gibbscert.sampling.graphs import Resident
from gibbscert.sampling.langevin import Kick, Phase, langevin_step
from gibbscert.sampling.noise import Noise
from gibbscert.sampling.plan import LangevinPlan, Timetable
from gibbscert.sampling.potential import Potential, Saved, on_host, path_noise, prior_draw

DRAWN_AT_ONCE = 16384  # normal numbers for each path
HEAT_MARGIN = 20.0  # nats, for problems so small that their discretisation error is mostly noise


class _PathState(NamedTuple):
    position: Tensor
    momentum: Tensor
    noise: Tensor  # the ξ of the coming step
    step: Tensor  # the number of steps taken, [1]
    beta: Tensor  # this and the rest are [paths]
    complexity: Tensor
    ideal_work: Tensor  # Σ Δβ·U, which exact dynamics would make equal to C + β·U
    last_kick: Tensor  # what the last kick added to C
    last_potential: Tensor  # the estimate of U there


class LangevinPath:
    """This walks a batch of paths, which follow one plan or one each.

    `noise(k, out)` draws the standard normal ξ of step k. A step is one CUDA graph, and copies
    nothing from the device.
    """

    def __init__(
        self,
        potential: Potential,
        plans: Sequence[LangevinPlan],
        start: Phase,
        noise: Callable[[int, Tensor], object],
    ) -> None:
        """Put the paths at `start`, before their first step and with a complexity of 0."""
        self.potential, self._noise = potential, noise
        self._timetable, self._friction = Timetable(plans, potential.scale), plans[0].friction
        self.step, self.steps = 0, len(plans[0].betas) - 1
        zero = start.position.new_zeros(len(start.position))
        counter = zero.new_zeros(1, dtype=torch.long)
        self._walk = Resident(_PathState(*start, start.position, counter, *[zero] * 5))

    @property
    def done(self) -> bool:
        return self.step == self.steps

    @property
    def phase(self) -> Phase:
        return Phase(self._walk.state.position.clone(), self._walk.state.momentum.clone())

    @property
    def complexity(self) -> Tensor:
        return self._walk.state.complexity.clone()

    @property
    def finite(self) -> Tensor:
        return self._walk.state.complexity.isfinite() & self._walk.state.position.isfinite().all(1)

    @property
    def overheated(self) -> Tensor:
        """Return whether each path's discretisation error has cost more than the annealing."""
        now = self._walk.state
        heat = now.complexity + now.beta * now.last_potential - now.ideal_work
        return heat > now.ideal_work + HEAT_MARGIN

    def _stepped(self, now: _PathState) -> _PathState:
        """Return the paths' state after one Langevin step, with C and the work brought up to
        date."""
        step = now.step + 1
        move = self._timetable.move(step, self._friction)
        phase = Phase(now.position, now.momentum)
        phase, kick = langevin_step(self.potential, phase, move, now.noise)
        beta = move.beta[:, 0]
        ideal_work = torch.addcmul(now.ideal_work, beta - now.beta, kick.potential)
        complexity = now.complexity + kick.complexity
        return _PathState(*phase, now.noise, step, beta, complexity, ideal_work, *kick)

    def advance(self) -> Kick:
        """Take the next step of every path, and return what it added to the complexity C."""
        now = self._walk.state
        self._noise(self.step + 1, now.noise)
        self.potential.at_step(self.step + 1)
        if self.potential.replayable:
            self._walk.apply(self._stepped, revision=self.potential.revision)
        else:
            self._walk.set(**self._stepped(now)._asdict())
        self.step += 1
        return Kick(now.last_kick.clone(), now.last_potential.clone())

    def snapshot(self) -> Saved:
        tensors = self._walk.state._asdict()
        del tensors["noise"]
        return on_host(**tensors), {"step": self.step}

    def restore(self, arrays: Mapping[str, np.ndarray], numbers: Mapping[str, Any]) -> None:
        self._walk.set(**{k: torch.tensor(arrays[k]) for k in _PathState._fields if k != "noise"})
        self.step = numbers["step"]


def _by_step(noise: Noise, like: Tensor) -> Callable[[int, Tensor], object]:
    """Return the function that fills a tensor with the noise ξ of a given step.

    Seeding a stream takes as long as a small problem's gradient, so there one stream serves many
    steps.
    """
    (paths, dimension), steps = like.shape, DRAWN_AT_ONCE // like.shape[1]
    if steps <= 1:
        return lambda step, out: noise.child("step", step).fill(out)

    @lru_cache(1)
    def drawn(number: int) -> Tensor:
        return noise.child("steps", number).normal((paths, steps, dimension), like)

    return lambda step, out: out.copy_(drawn(step // steps)[:, step % steps])


def certified_langevin_paths(
    potential: Potential, plans: Sequence[LangevinPlan], seed: int, numbers: Sequence[int]
) -> LangevinPath:
    """Return the paths with these numbers. Each takes its start and noise from its own stream."""
    noise = path_noise(seed, numbers)
    start = Phase(*prior_draw(potential, noise, len(numbers)))
    return LangevinPath(potential, plans, start, _by_step(noise, start.position))
