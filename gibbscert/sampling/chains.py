"""Run a batch of HMC chains at one β: a step-size search, warm-up, then draws without tuning."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gibbscert.base.streams import Streams
from gibbscert.sampling import adaptation, integrators
from gibbscert.sampling.kernel import Info, Kernel, Tuning, first_level, next_level
from gibbscert.sampling.noise import Noise
from gibbscert.sampling.potential import (
    Potential,
    Saved,
    from_prior,
    to_arrays,
    to_state,
    to_tensor,
)
from gibbscert.sampling.warmup import Stretch, Warming

MOST_STEPS = 2000  # in a trajectory whose length `hmc.trajectory` gives
TURN = 1.4  # radians of the prior's oscillation in a trajectory; much shorter ones only diffuse
MOST_STEPS_PER_TURN = 500
RISING = 0.75  # the share of the Langevin stretches in which β still rises
LONGER_WITH_HALVES = 1.4  # the first guess of an HMC step on two halves, over a Langevin step
MEASURED_CHAINS = 4  # the number of chains whose positions set the mass matrix
_COUNTS = ("prepared", "drawn", "gradients", "trials", "gradient_is_for")
_STEP_SIZES = ("step_size", "langevin_step_size")


@dataclass(frozen=True)
class ChainSettings:
    """These are the `hmc` keys that shape a chain. docs/reference/config.md explains them."""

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


class HmcChains:
    """This runs HMC chains. Call `prepare` until `ready`, and then `draw`.

    Draw k does not depend on how many follow it. A warm-up step copies its acceptance rate from the
    device, since that sets the number of leapfrog steps in the next. A draw copies nothing back.
    """

    def __init__(
        self, potential: Potential, seed: int, beta: float, settings: ChainSettings
    ) -> None:
        """Start the chains at draws from the prior, and work out the length of their warm-up."""
        self.potential, self.beta, self.settings = potential, float(beta), settings
        self.noise = Noise(Streams(seed, "chains", self.beta))
        self.plain = settings.sampler == "leapfrog"
        integrator = integrators.leapfrog if self.plain else integrators.split
        # Heavy axes then keep their momentum for longer, and rejections seldom reverse it. Where
        # the mass fits the curvature, as in a linear model, both would slow the chains.
        self.coasting = potential.layered and not self.plain and settings.persistence > 0
        self.halves = potential.halves()
        self.kernel = Kernel(potential, integrator, self.halves)
        self.warming = Warming(potential, settings.warmup_friction)
        self.state = self.start = from_prior(potential, self.noise, settings.chains)
        self.level = first_level(self.noise.child("level"), self.state.potential)
        self.curvature = torch.zeros_like(potential.scale)
        self.kink_speeds = potential.scale.new_zeros(0)
        # The smoothing of ReLU's kinks depends on the step size, and so does the state's gradient.
        # This is the step size that it was computed with, or None if it is out of date.
        self.gradient_is_for: float | None = None
        given = settings.step_size
        self.grid = list(given) if isinstance(given, Sequence) else []
        self.trials = [0.0] * len(self.grid)  # mean acceptance of each step size in the grid
        first = 0.1 * float(potential.scale.min()) if self.plain else 0.5
        self.unit = float(potential.scale.max()) if self.plain else 1.0  # a radian, as a step size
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
        """The step size of the draws: the best of a grid, the one given, or the tuned average."""
        if self.grid:
            misses = np.abs(np.array(self.trials) - self.settings.target_acceptance)
            return min(zip(misses, self.grid, strict=True))[1]
        given = self.settings.step_size
        return float(given) if isinstance(given, int | float) else self.step_size.average

    def steps_of(self, step_size: float) -> int:
        """Return the number of steps in a trajectory, which by default lasts for `TURN` radians."""
        if self.settings.trajectory:
            return min(MOST_STEPS, max(1, round(self.settings.trajectory / step_size)))
        if self.settings.steps:
            return self.settings.steps
        return _steps_per_turn(step_size / self.unit)

    def _ramp(self, step_size: float) -> Tensor:
        return adaptation.RAMP * step_size * self.kink_speeds

    def _move(self, purpose: str, index: int, step_size: float) -> Info:
        """Make one HMC transition of all chains. `purpose` and `index` name its random stream."""
        settings, steps, ramp = self.settings, self.steps_of(step_size), self._ramp(step_size)
        if self.plain:  # unit mass for the weights themselves
            root = 1 / self.potential.scale
        else:
            root = adaptation.inverse_root_mass(self.curvature, self.beta)
        known = self.gradient_is_for
        if known is None or (len(ramp) and known != step_size):
            self.state = self.kernel.with_gradient(self.state, ramp)
            self.gradient_is_for = step_size
            self.gradients += settings.chains
        persistence: float | Tensor = settings.persistence
        if self.coasting:
            persistence = adaptation.persistence_by_axis(settings.persistence, root)
        tuning = Tuning(step_size, steps, root, persistence, settings.jitter, ramp)
        noise = self.noise.child(purpose, index)
        level = self.level if self.coasting else None
        state, info = self.kernel(noise, self.state, self.beta, tuning, level)
        self.state, self.level = state, next_level(self.level, info)  # both, or neither on an error
        self.gradients += steps * settings.chains
        return info

    def _measure_metric(self) -> None:
        """Update the curvature that sets the mass matrix, and the smoothing of ReLU's kinks."""
        potential, z = self.potential, self.state.position[:MEASURED_CHAINS]
        curvature = potential.curvature(z).mean(0)
        if not self.plain:
            layers = potential.layers(z, adaptation.inverse_root_mass(curvature, self.beta))
            curvature = adaptation.with_layer_masses(curvature, self.beta, layers)
            root = adaptation.inverse_root_mass(curvature, self.beta)
            self.kink_speeds, self.gradient_is_for = potential.kink_speeds(z, root), None
        self.curvature = curvature

    def _search(self) -> None:
        """Make one transition of the search over step sizes.

        Each step size, and then the chain itself, starts from the same draw of the prior.
        """
        trial, index = divmod(self.prepared, self.settings.search_draws)
        if index == 0 and not self.plain:
            self._measure_metric()
        info = self._move("search", self.prepared, self.grid[trial])
        self.trials[trial] += float(info.acceptance.mean()) / self.settings.search_draws
        if index + 1 == self.settings.search_draws:
            self.state, self.gradient_is_for = self.start, None

    def _anneal(self, index: int) -> None:
        """Run one stretch of Langevin warm-up, with a step size that is tuned apart from HMC's."""
        step_size = self.langevin_step_size.value
        steps, rising = _steps_per_turn(step_size), math.ceil(RISING * self.stretches)
        betas = self.beta, self.beta
        if index < rising:
            first = float(self.start.potential.mean())
            ends = adaptation.geometric_schedule(self.beta, rising, first)
            betas = float(ends[index]), float(ends[index + 1])
        stretch = Stretch(betas, steps, step_size, self.curvature, self._ramp(step_size))
        noise = self.noise.child("stretch", index)
        self.state, acceptance = self.warming(noise, self.state, stretch)
        self.gradients, self.gradient_is_for = self.gradients + steps * self.settings.chains, None
        self.langevin_step_size.track(float(acceptance.mean()), self.settings.target_acceptance)
        if index + 1 == self.stretches:
            self.warming.release()
        if not self.plain:
            longer = math.log(LONGER_WITH_HALVES) if self.halves else 0.0
            guess = self.langevin_step_size.log_value + longer
            self.step_size = adaptation.StepSize(min(guess, math.log(adaptation.LONGEST_STEP)))

    def _warm_up(self, index: int) -> None:
        """Anneal from the prior to β, then move as the draws will while the step size settles."""
        settings, annealing = self.settings, index < self.stretches
        settling = index >= max(self.stretches, settings.warmup // 2)
        due = index % max(1, settings.warmup // adaptation.METRIC_UPDATES) == 0
        if due and not settling and (annealing or not self.plain):
            self._measure_metric()
        if annealing:
            self._anneal(index)
        elif settings.step_size is not None:
            self._move("warm-up", index, self.frozen_step_size)
        else:
            info = self._move("warm-up", index, self.step_size.value)
            adapt = self.step_size.settle if settling else self.step_size.track
            adapt(float(info.acceptance.mean()), settings.target_acceptance)

    def prepare(self) -> None:
        """Take the next step before the draws: of the step-size search, or else of the warm-up."""
        if self.prepared < self.search_length:
            self._search()
        else:
            self._warm_up(self.prepared - self.search_length)
        self.prepared += 1

    def draw(self) -> Info:
        """Advance `state` by one draw. At β = 0 it is an exact draw from the prior."""
        if not self.ready:
            raise RuntimeError("the chains are still warming up")
        if self.beta:
            info = self._move("draw", self.drawn, self.frozen_step_size)
        else:
            ones, like = torch.ones_like(self.state.potential), self.state.position
            position = self.noise.child("draw", self.drawn).normal(like.shape, like)
            value, outputs = self.potential.energy(position)
            self.state = self.state._replace(position=position, potential=value, outputs=outputs)
            info = Info(ones, ones.bool(), ones * 0)
        self.drawn += 1
        return info

    def snapshot(self) -> Saved:
        """Return the chains' positions, tuning and counters, for a checkpoint."""
        numbers = {name: getattr(self, name) for name in _COUNTS}
        numbers |= {name: asdict(getattr(self, name)) for name in _STEP_SIZES}
        tuned = {"curvature": self.curvature, "kink_speeds": self.kink_speeds}
        return to_arrays(self.state, level=self.level, **tuned), numbers

    def restore(self, arrays: Mapping[str, np.ndarray], numbers: Mapping[str, Any]) -> None:
        """Restore the chains' positions, tuning and counters from what `snapshot` returned."""
        self.state = to_state(arrays, self.potential)
        self.level = to_tensor(arrays["level"], self.potential.scale)
        self.curvature = to_tensor(arrays["curvature"], self.potential.scale)
        self.kink_speeds = to_tensor(arrays["kink_speeds"], self.potential.scale)
        for name in _COUNTS:
            setattr(self, name, numbers[name])
        for name in _STEP_SIZES:
            setattr(self, name, adaptation.StepSize(**numbers[name]))
