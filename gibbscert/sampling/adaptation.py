"""Tuning of step size and metric, for warm-up and for the pilot. Certified paths never use it."""

import math
from dataclasses import dataclass

import numpy as np
from torch import Tensor

# The Fisher scale averages over a layer's units, so it understates the stiffest direction.
STIFFNESS = 2.0
LONGEST_STEP = 1.5  # radians: nearly a quarter turn, after which the prior's axes are independent
METRIC_UPDATES = 16


def inverse_root_mass(curvature: Tensor, beta: float) -> Tensor:
    """M^(-1/2) for M = I + β·curvature."""
    return (1 + (STIFFNESS * beta) * curvature).rsqrt()


def geometric_schedule(beta_max: float, steps: int, first_potential: float) -> np.ndarray:
    """β_k = b·((1 + β_max/b)^(k/K) - 1): linear while β·U is small, then geometric."""
    b = 10 / max(first_potential, 1.0)
    betas = b * np.expm1(np.linspace(0, math.log1p(beta_max / b), steps + 1))
    betas[-1] = beta_max
    return betas


@dataclass
class StepSize:
    """Robbins-Monro on the logarithm of the step size, with an average to freeze it at."""

    log_value: float
    log_sum: float = 0.0
    count: int = 0

    @property
    def value(self) -> float:
        return math.exp(self.log_value)

    @property
    def average(self) -> float:
        return math.exp(self.log_sum / self.count) if self.count else self.value

    def track(self, acceptance: float, target: float, gain: float = 0.5) -> None:
        """Follow a target that moves."""
        self.log_value = min(math.log(LONGEST_STEP), self.log_value + gain * (acceptance - target))

    def settle(self, acceptance: float, target: float) -> None:
        """Converge on a target that stands still."""
        self.track(acceptance, target, gain=0.5 / (1 + self.count / 4) ** 0.5)
        self.log_sum, self.count = self.log_sum + self.log_value, self.count + 1
