"""The pilot: a short, self-tuning anneal whose only product is a `Plan`. It certifies nothing."""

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
from gibbscert.sampling.plan import LangevinPlan, Plan, Schedule
from gibbscert.sampling.potential import Potential, State, from_prior
from gibbscert.sampling.resumable import Saved, to_tensor

# Step errors heat a Langevin path by about HEAT·γ·Σε nats, with ε the pilot's own steps and the
# usual margin. That falls as the fifth power of the step.
HEAT = 0.008
BEARABLE_NATS, BEARABLE_SHARE = 0.3, 0.01  # of the pilot's C


@dataclass(frozen=True)
class PilotSettings:
    """The `anneal` keys that shape the pilot's own run; docs/config.md explains them."""

    pilot_steps: int
    beta_max: float
    leapfrog_steps: int
    persistence: float
    target_acceptance: float

    @classmethod
    def among(cls, anneal: Mapping[str, Any]) -> Self:
        return cls(**{field.name: anneal[field.name] for field in fields(cls)})


class Pilot(Annealing):
    def __init__(self, potential: Potential, seed: int, settings: PilotSettings) -> None:
        self.potential, self.settings = potential, settings
        self.stream, self.kernel = Streams(seed, "pilot"), Kernel(potential)
        state = from_prior(potential, [self.stream])
        first = float(state.potential)
        betas = adaptation.geometric_schedule(settings.beta_max, settings.pilot_steps, first)
        super().__init__(betas, state)
        self.step_size = adaptation.StepSize(math.log(0.5))
        self.potentials, self.log_step_sizes = [first], [self.step_size.log_value]
        self.curvatures = [potential.curvature(state.position).float()]
        self.curvature_betas = [0.0]

    def _transition(self, step: int, state: State, beta: float) -> tuple[State, Info]:
        settings = self.settings
        root = adaptation.inverse_root_mass(self.curvatures[-1].double(), beta)
        tuning = Tuning(self.step_size.value, settings.leapfrog_steps, root, settings.persistence)
        state, info = self.kernel([self.stream.generator("step", step)], state, beta, tuning)
        if (settings.pilot_steps - step) % -(
            -settings.pilot_steps // adaptation.METRIC_UPDATES
        ) == 0:
            self.curvatures.append(self.potential.curvature(state.position).float())
            self.curvature_betas.append(beta)
        self.step_size.track(float(info.acceptance), settings.target_acceptance)
        self.potentials.append(float(state.potential))
        self.log_step_sizes.append(self.step_size.log_value)
        return state, info

    def _schedule(self, steps: int, checkpoints: int) -> Schedule:
        """The schedule at equal thermodynamic length, with the pilot's tuning at each β."""
        step_sizes = np.exp(schedule.smooth(np.array(self.log_step_sizes)))
        length = schedule.thermodynamic_length(self.betas, np.array(self.potentials), step_sizes)
        betas = schedule.spaced(self.betas, length, steps, self.settings.beta_max)
        betas, chosen = schedule.with_checkpoints(betas, checkpoints)
        return Schedule(
            betas=betas,
            step_sizes=np.interp(betas, self.betas, step_sizes),
            checkpoints=chosen,
            metric_betas=np.array(self.curvature_betas),
            metric=adaptation.STIFFNESS * torch.stack(self.curvatures).cpu().numpy(),
        )

    def plan(self, steps: int, checkpoints: int) -> Plan:
        return Plan(
            **vars(self._schedule(steps, checkpoints)),
            leapfrog_steps=self.settings.leapfrog_steps,
            persistence=self.settings.persistence,
        )

    def langevin_plan(
        self, steps: int, checkpoints: int, step_scale: float, friction: float
    ) -> LangevinPlan:
        """With as many gradients as `plan`. No test rejects a step that is too long, so
        `step_scale` leaves a margin. A long path on a small problem takes shorter steps still."""
        tuned = self._schedule(steps * self.settings.leapfrog_steps, checkpoints)
        heat = HEAT * friction * tuned.step_sizes.sum()
        bearable = BEARABLE_NATS + BEARABLE_SHARE * max(0.0, float(self.complexity))
        shorter = (bearable / heat) ** 0.2 if heat > bearable else 1.0
        cautious = replace(tuned, step_sizes=step_scale * shorter * tuned.step_sizes)
        return LangevinPlan(**vars(cautious), friction=friction)

    def snapshot(self) -> Saved:
        arrays, numbers = super().snapshot()
        for name in ("potentials", "log_step_sizes", "curvature_betas"):
            arrays[name] = np.array(getattr(self, name))
        return {**arrays, "curvatures": torch.stack(self.curvatures).cpu().numpy()}, numbers

    def restore(self, arrays: Mapping[str, np.ndarray], numbers: Mapping[str, Any]) -> None:
        super().restore(arrays, numbers)
        for name in ("potentials", "log_step_sizes", "curvature_betas"):
            setattr(self, name, arrays[name].tolist())
        self.curvatures = list(to_tensor(arrays["curvatures"], self.curvatures[0]))
        self.step_size = adaptation.StepSize(self.log_step_sizes[-1])
