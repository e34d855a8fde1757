"""A batch of chains at one β: step-size search, warm-up, then draws with everything frozen."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch

from gibbscert.base.streams import Streams
from gibbscert.sampling import adaptation, integrators
from gibbscert.sampling.kernel import Info, Kernel, Tuning
from gibbscert.sampling.potential import Potential, from_prior, normals
from gibbscert.sampling.resumable import Saved, to_arrays, to_state, to_tensor
from gibbscert.sampling.warmup import langevin_stretch

MOST_STEPS = 2000  # of a trajectory of given length
TURN = 1.4  # radians of the prior's oscillation in a trajectory; much shorter ones only diffuse
MOST_STEPS_PER_TURN = 500
RISING = 0.75  # the share of the Langevin stretches in which β still rises


@dataclass(frozen=True)
class ChainSettings:
    """The `hmc` keys that shape a chain; docs/config.md explains them."""

    chains: int
    sampler: str
    steps: int | None
    trajectory: float | None
    step_size: float | Sequence[float] | None
    target_acceptance: float
    persistence: float
    jitter: float
    warmup: int
    warmup_annealing: float
    warmup_friction: float
    search_draws: int


def _steps_per_turn(angle: float) -> int:
    return min(MOST_STEPS_PER_TURN, math.ceil(TURN / angle))


class Chains:
    """Call `prepare` until `ready`, then `draw`. Draw k does not depend on how many follow it."""

    def __init__(
        self, potential: Potential, seed: int, beta: float, settings: ChainSettings
    ) -> None:
        self.potential, self.beta, self.settings = potential, float(beta), settings
        self.streams = [Streams(seed, "chain", self.beta, c) for c in range(settings.chains)]
        self.plain = settings.sampler == "leapfrog"
        self.kernel = Kernel(potential, integrators.leapfrog if self.plain else integrators.split)
        self.state = self.start = from_prior(potential, self.streams)
        self.curvature = torch.zeros_like(potential.scale)
        given = settings.step_size
        self.grid = list(given) if isinstance(given, Sequence) else []
        self.trials = [0.0] * len(self.grid)  # mean acceptance of each step size in the grid
        first = 0.1 * float(potential.scale.min()) if self.plain else 0.5
        self.step_size = adaptation.StepSize(math.log(first))
        self.langevin_step_size = adaptation.StepSize(math.log(0.5))
        self.stretches = round(settings.warmup * settings.warmup_annealing)
        self.search_length = len(self.grid) * settings.search_draws
        self.preparations = self.search_length + settings.warmup if beta else 0
        self.prepared = self.drawn = self.gradients = 0

    @property
    def ready(self) -> bool:
        return self.prepared == self.preparations

    @property
    def frozen_step_size(self) -> float:
        if self.grid:
            misses = np.abs(np.array(self.trials) - self.settings.target_acceptance)
            return min(zip(misses, self.grid, strict=True))[1]
        given = self.settings.step_size
        return float(given) if isinstance(given, int | float) else self.step_size.average

    def steps_of(self, step_size: float) -> int:
        """In one trajectory. Unless the settings say otherwise, it lasts for a `TURN`."""
        if self.settings.trajectory:
            return min(MOST_STEPS, max(1, round(self.settings.trajectory / step_size)))
        if self.settings.steps:
            return self.settings.steps
        unit = float(self.potential.scale.max()) if self.plain else 1.0
        return _steps_per_turn(step_size / unit)

    def _generators(self, purpose: str, index: int) -> list[np.random.Generator]:
        return [stream.generator(purpose, index) for stream in self.streams]

    def _move(self, purpose: str, index: int, step_size: float) -> Info:
        settings, steps = self.settings, self.steps_of(step_size)
        if self.plain:  # unit mass for the weights themselves
            root = 1 / self.potential.scale
        else:
            root = adaptation.inverse_root_mass(self.curvature, self.beta)
        tuning = Tuning(step_size, steps, root, settings.persistence, settings.jitter)
        generators = self._generators(purpose, index)
        self.state, info = self.kernel(generators, self.state, self.beta, tuning)
        self.gradients += steps * settings.chains
        return info

    def _measure_curvature(self) -> None:
        self.curvature = self.potential.curvature(self.state.position)

    def _search(self) -> None:
        """One transition of a trial run. Each trial, and then the chain, starts from the prior."""
        trial, index = divmod(self.prepared, self.settings.search_draws)
        if index == 0 and not self.plain:
            self._measure_curvature()
        info = self._move("search", self.prepared, self.grid[trial])
        self.trials[trial] += float(info.acceptance.mean()) / self.settings.search_draws
        if index + 1 == self.settings.search_draws:
            self.state = self.start

    def _anneal(self, index: int) -> None:
        """One Langevin stretch. Its step size is its own, whatever the draws will use."""
        step_size = self.langevin_step_size.value
        steps, rising = _steps_per_turn(step_size), math.ceil(RISING * self.stretches)
        betas = np.full(steps, self.beta)
        if index < rising:
            first = float(self.start.potential.mean())
            ends = adaptation.geometric_schedule(self.beta, rising, first)[index : index + 2]
            betas = np.linspace(ends[0], ends[1], steps + 1)[1:]
        generators, friction = self._generators("warm-up", index), self.settings.warmup_friction
        self.state, acceptance = langevin_stretch(
            self.potential, generators, self.state, betas, step_size, self.curvature, friction
        )
        self.gradients += (steps + 1) * self.settings.chains
        self.langevin_step_size.track(float(acceptance.mean()), self.settings.target_acceptance)
        if not self.plain:
            self.step_size = adaptation.StepSize(self.langevin_step_size.log_value)

    def _warm_up(self, index: int) -> None:
        """Anneal from the prior to β, then move as the draws will while the step size settles."""
        settings, annealing = self.settings, index < self.stretches
        settling = index >= max(self.stretches, settings.warmup // 2)
        due = index % max(1, settings.warmup // adaptation.METRIC_UPDATES) == 0
        if due and not settling and (annealing or not self.plain):
            self._measure_curvature()
        if annealing:
            self._anneal(index)
        elif settings.step_size is not None:
            self._move("warm-up", index, self.frozen_step_size)
        else:
            info = self._move("warm-up", index, self.step_size.value)
            adapt = self.step_size.settle if settling else self.step_size.track
            adapt(float(info.acceptance.mean()), settings.target_acceptance)

    def prepare(self) -> None:
        if self.prepared < self.search_length:
            self._search()
        else:
            self._warm_up(self.prepared - self.search_length)
        self.prepared += 1

    def draw(self) -> Info:
        """Advance `state.position` by one draw. At β = 0 it is exact, and U is not evaluated."""
        if not self.ready:
            raise RuntimeError("the chains are still warming up")
        if self.beta:
            info = self._move("draw", self.drawn, self.frozen_step_size)
        else:
            generators = self._generators("draw", self.drawn)
            ones = torch.ones_like(self.state.potential)
            position = normals(generators, self.potential.scale)
            self.state = self.state._replace(position=position, potential=ones * torch.nan)
            info = Info(ones, ones.bool(), ones * 0)
        self.drawn += 1
        return info

    def snapshot(self) -> Saved:
        counts = {
            name: getattr(self, name) for name in ("prepared", "drawn", "gradients", "trials")
        }
        tuned = {name: asdict(getattr(self, name)) for name in ("step_size", "langevin_step_size")}
        numbers = {**counts, **tuned}
        return to_arrays(self.state, curvature=self.curvature), numbers

    def restore(self, arrays: Mapping[str, np.ndarray], numbers: Mapping[str, Any]) -> None:
        self.state = to_state(arrays, self.potential.scale)
        self.curvature = to_tensor(arrays["curvature"], self.potential.scale)
        self.step_size = adaptation.StepSize(**numbers["step_size"])
        self.langevin_step_size = adaptation.StepSize(**numbers["langevin_step_size"])
        self.prepared, self.drawn = numbers["prepared"], numbers["drawn"]
        self.gradients, self.trials = numbers["gradients"], numbers["trials"]
