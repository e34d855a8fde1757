"""Tuning of step size and metric, for warm-up and for the pilot. Certified paths never use it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gibbscert.sampling.potential import Layer

# The Fisher scale averages over a layer's units, so it understates the stiffest direction.
STIFFNESS = 2.0
LONGEST_STEP = 1.5  # radians: nearly a quarter turn, after which the prior's axes are independent
METRIC_UPDATES = 16
GAIN = 0.5  # of the logarithm of the step size, per unit of acceptance that it misses
# A later layer's mass is set so that it is so many times as stiff as the first layer, which has
# most of the weights. One that is softer than the floor limits no step.
LATER_STIFFNESS, STIFFNESS_FLOOR = 2.5, 2.0
LIGHTEST = 0.25  # of the mass that the Fisher scale gives it
RAMP = 0.75  # the half-width of a smoothed kink, over the distance that a step moves across it


def inverse_root_mass(curvature: Tensor, beta: float | Tensor) -> Tensor:
    """M^(-1/2) for M = I + β·curvature."""
    return (1 + (STIFFNESS * beta) * curvature).rsqrt()


def with_layer_masses(curvature: Tensor, beta: float, layers: Sequence[Layer]) -> Tensor:
    """The curvature that multiplies each later layer's mass at β by a factor of its own.

    A layer's few stiffest directions differ from chain to chain, so no diagonal metric finds them.
    Too light a layer shortens every step, and too heavy a one is the last to mix. No mass falls
    below the prior's. `layers` are measured in the metric of `curvature`.
    """
    if not layers:
        return curvature
    aim = max(LATER_STIFFNESS * layers[0].stiffness, STIFFNESS_FLOOR / beta)
    factors = [1.0, *(max(LIGHTEST, layer.stiffness / aim) for layer in layers[1:])]
    pairs = zip(curvature.split([layer.size for layer in layers]), factors, strict=True)
    scaled = [factor * part + (factor - 1) / (STIFFNESS * beta) for part, factor in pairs]
    return torch.cat(scaled).clamp_min(0)


def tracked(log_step_sizes: Tensor, acceptance: Tensor, target: float) -> Tensor:
    """`StepSize.track` for each chain of a batch, on their device."""
    return (log_step_sizes + GAIN * (acceptance - target)).clamp_max(math.log(LONGEST_STEP))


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

    def track(self, acceptance: float, target: float, gain: float = GAIN) -> None:
        """Follow a target that moves."""
        self.log_value = min(math.log(LONGEST_STEP), self.log_value + gain * (acceptance - target))

    def settle(self, acceptance: float, target: float) -> None:
        """Converge on a target that stands still."""
        self.track(acceptance, target, gain=GAIN / (1 + self.count / 4) ** 0.5)
        self.log_sum, self.count = self.log_sum + self.log_value, self.count + 1
