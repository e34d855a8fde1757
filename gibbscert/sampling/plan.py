"""What a pilot hands to the certified paths: every move, as a function of the step's number."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from gibbscert.sampling.kernel import Tuning
from gibbscert.sampling.langevin import Move, persistence_over
from gibbscert.sampling.resumable import to_tensor


@dataclass(frozen=True)
class Schedule:
    betas: np.ndarray  # [steps + 1]
    step_sizes: np.ndarray  # [steps + 1]; the first is not used
    checkpoints: np.ndarray  # the steps whose networks may be certified
    metric_betas: np.ndarray  # [knots], rising
    metric: np.ndarray  # [knots, dimension]: M = I + β·metric, linear in β between the knots

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)

    def inverse_root_mass(self, step: int, like: Tensor) -> Tensor:
        beta, last = self.betas[step], len(self.metric_betas) - 1
        knot, share = divmod(np.interp(beta, self.metric_betas, np.arange(last + 1)), 1)
        low, high = self.metric[int(knot)], self.metric[min(int(knot) + 1, last)]
        return to_tensor(1 + beta * ((1 - share) * low + share * high), like).rsqrt()


@dataclass(frozen=True)
class Plan(Schedule):
    """A step is one Metropolised trajectory."""

    leapfrog_steps: int
    persistence: float

    def tuning(self, step: int, like: Tensor) -> Tuning:
        root = self.inverse_root_mass(step, like)
        return Tuning(float(self.step_sizes[step]), self.leapfrog_steps, root, self.persistence)


@dataclass(frozen=True)
class LangevinPlan(Schedule):
    """A step is one gradient."""

    friction: float

    def move(self, step: int, like: Tensor) -> Move:
        step_size = float(self.step_sizes[step])
        return Move(
            beta=float(self.betas[step]),
            pace=step_size * self.inverse_root_mass(step, like),
            persistence=persistence_over(step_size, self.friction),
        )
