"""Run the pilot: a short anneal that tunes itself, and yields the `Plan` of the certified paths.

It adapts as it goes, so it certifies nothing.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import torch

from gibbscert.base.streams import Streams
from gibbscert.sampling import adaptation, schedule
from gibbscert.sampling.annealing import Annealing
from gibbscert.sampling.kernel import Info, Kernel, Tuning
from gibbscert.sampling.noise import Noise
from gibbscert.sampling.plan import LangevinPlan, Plan, Schedule
from gibbscert.sampling.potential import Potential, Saved, State, from_prior, on_host, to_tensor

# Step errors heat a Langevin path by about HEAT·γ·Σε nats, with ε the pilot's own steps and the
# usual margin. That falls as the fifth power of the step.
HEAT = 0.008
BEARABLE_NATS, BEARABLE_SHARE = 0.3, 0.01  # the heat allowed: nats, plus a share of the pilot's C
_SERIES = ("potentials", "log_step_sizes", "curvatures")


@dataclass(frozen=True)
class PilotSettings:
    """These are the `anneal` keys that shape the pilot's run. docs/reference/config.md has them."""

    pilot_steps: int
    beta_max: float
    leapfrog_steps: int
    persistence: float
    target_acceptance: float

    @classmethod
    def among(cls, anneal: Mapping[str, Any]) -> Self:
        return cls(**{field.name: anneal[field.name] for field in fields(cls)})


class PilotRun(Annealing):
    """This anneals from the prior, and records the potential, step size and curvature on the way.

    With several `chains`, each tunes itself and has plans of its own. They share their βs and their
    random numbers, so they differ only where the potential gives them different priors.
    """

    def __init__(
        self, potential: Potential, seed: int, settings: PilotSettings, chains: int = 1
    ) -> None:
        """Start from a draw of the prior, with a geometric schedule of βs up to `beta_max`."""
        self.settings, self.kernel = settings, Kernel(potential)
        self.noise = Noise(*[Streams(seed, "pilot")] * chains)
        state = from_prior(potential, self.noise, chains)
        first = float(state.potential.max())
        betas = adaptation.geometric_schedule(settings.beta_max, settings.pilot_steps, first)
        super().__init__(potential, betas, state)
        self.potentials = [state.potential]
        self.log_step_sizes = [torch.full_like(state.potential, math.log(0.5))]
        self.curvatures = [potential.curvature(state.position).float()]
        self.curvature_betas = [0.0]

    def _transition(self, step: int, state: State, beta: float) -> tuple[State, Info]:
        """Make one HMC transition at β, then adapt the step size and, if due, the curvature."""
        settings, log_step_size = self.settings, self.log_step_sizes[-1]
        root = adaptation.inverse_root_mass(self.curvatures[-1].double(), beta)
        step_size = log_step_size.exp()[:, None]
        tuning = Tuning(step_size, settings.leapfrog_steps, root, settings.persistence)
        state, info = self.kernel(self.noise.child("step", step), state, beta, tuning)
        between_updates = math.ceil(settings.pilot_steps / adaptation.METRIC_UPDATES)
        if (settings.pilot_steps - step) % between_updates == 0:
            self.curvatures.append(self.potential.curvature(state.position).float())
            self.curvature_betas.append(beta)
        self.potentials.append(state.potential)
        target = settings.target_acceptance
        self.log_step_sizes.append(adaptation.tracked(log_step_size, info.acceptance, target))
        return state, info

    def trace(self, chain: int = 0) -> dict[str, np.ndarray]:
        """Return one chain's `potentials`, `log_step_sizes` and `curvatures` so far."""
        return on_host(**{name: torch.stack(getattr(self, name))[:, chain] for name in _SERIES})

    def _schedule(self, steps: int, checkpoints: int, chain: int) -> Schedule:
        """Return βs an equal thermodynamic length apart, with the pilot's tuning at each."""
        trace = self.trace(chain)
        step_sizes = np.exp(schedule.smooth(trace["log_step_sizes"]))
        length = schedule.thermodynamic_length(self.betas, trace["potentials"], step_sizes)
        betas = schedule.spaced(self.betas, length, steps, self.settings.beta_max)
        betas, chosen = schedule.with_checkpoints(betas, checkpoints)
        return Schedule(
            betas=betas,
            step_sizes=np.interp(betas, self.betas, step_sizes),
            checkpoints=chosen,
            metric_betas=np.array(self.curvature_betas),
            metric=adaptation.STIFFNESS * trace["curvatures"],
        )

    def plan(self, steps: int, checkpoints: int) -> Plan:
        """Return the plan of a Metropolised path of `steps` transitions, tuned as the pilot was."""
        return Plan(
            **vars(self._schedule(steps, checkpoints, 0)),
            leapfrog_steps=self.settings.leapfrog_steps,
            persistence=self.settings.persistence,
        )

    def langevin_plan(
        self, steps: int, checkpoints: int, step_scale: float, friction: float, chain: int = 0
    ) -> LangevinPlan:
        """Return the plan of a Langevin path that takes as many gradients as one of `plan`.

        No test rejects a step that is too long, so `step_scale` leaves a margin. A long path on a
        small problem takes shorter steps still.
        """
        tuned = self._schedule(steps * self.settings.leapfrog_steps, checkpoints, chain)
        heat = HEAT * friction * tuned.step_sizes.sum()
        bearable = BEARABLE_NATS + BEARABLE_SHARE * max(0.0, float(self.complexity[chain]))
        shorter = (bearable / heat) ** 0.2 if heat > bearable else 1.0
        cautious = replace(tuned, step_sizes=step_scale * shorter * tuned.step_sizes)
        return LangevinPlan(**vars(cautious), friction=friction)

    def snapshot(self) -> Saved:
        arrays, numbers = super().snapshot()
        series = on_host(**{name: torch.stack(getattr(self, name)) for name in _SERIES})
        return {**arrays, **series}, {**numbers, "curvature_betas": self.curvature_betas}

    def restore(self, arrays: Mapping[str, np.ndarray], numbers: Mapping[str, Any]) -> None:
        super().restore(arrays, numbers)
        for name in _SERIES:
            setattr(self, name, list(to_tensor(arrays[name], getattr(self, name)[0])))
        self.curvature_betas = list(numbers["curvature_betas"])
