"""Tune the step size and the mass matrix M, for warm-up and for the pilot run.

A certified path never adapts, so it never uses this module.
"""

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
GAIN = 0.5  # the change in the log step size, per unit by which acceptance misses its target
# A later layer's mass is set so that it is so many times as stiff as the first layer, which has
# most of the weights. One that is softer than the floor limits no step.
LATER_STIFFNESS, STIFFNESS_FLOOR = 2.5, 2.0
LIGHTEST = 0.25  # a later layer's least mass, as a share of what the Fisher scale gives it
MOST_PERSISTENCE = 0.9  # more would gain little between rejections, and trap a stiff axis's energy
RAMP = 0.75  # the half-width of a smoothed kink, over the distance that a step moves across it


def inverse_root_mass(curvature: Tensor, beta: float | Tensor) -> Tensor:
    """Return the diagonal of M^(-1/2), for the mass matrix M = I + β·STIFFNESS·curvature."""
    return (1 + (STIFFNESS * beta) * curvature).rsqrt()


def persistence_by_axis(persistence: float, inverse_root_mass: Tensor) -> Tensor:
    """Return how much of its momentum each axis keeps, given that of an axis of the prior's mass.

    A heavy axis turns by a small angle in one transition, and would only diffuse if its momentum
    were refreshed as often. So all axes get the same drag, which slows a mass M at the rate 1/M.
    """
    return (persistence ** inverse_root_mass.square()).clamp_max(max(persistence, MOST_PERSISTENCE))


def with_layer_masses(curvature: Tensor, beta: float, layers: Sequence[Layer]) -> Tensor:
    """Return `curvature`, changed so that each later layer's mass at β gets a factor of its own.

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
    """Return each chain's log step size after the update of `StepSize.track`, on its device."""
    return (log_step_sizes + GAIN * (acceptance - target)).clamp_max(math.log(LONGEST_STEP))


def geometric_schedule(beta_max: float, steps: int, first_potential: float) -> np.ndarray:
    """Return β_k = b·((1 + β_max/b)^(k/K) - 1), for k = 0 to K = `steps`.

    With b = 10/max(U, 1) at the first potential U, β rises linearly while β·U is small, and then
    geometrically.
    """
    b = 10 / max(first_potential, 1.0)
    betas = b * np.expm1(np.linspace(0, math.log1p(beta_max / b), steps + 1))
    betas[-1] = beta_max
    return betas


@dataclass
class StepSize:
    """This adapts a step size by Robbins-Monro updates of its logarithm.

    `average` is the value at which to freeze it for the draws.
    """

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
        """Move the step size towards the target acceptance, at a gain that does not decay."""
        self.log_value = min(math.log(LONGEST_STEP), self.log_value + gain * (acceptance - target))

    def settle(self, acceptance: float, target: float) -> None:
        """Update the step size at a decaying gain, so that it converges, and track its average."""
        self.track(acceptance, target, gain=GAIN / (1 + self.count / 4) ** 0.5)
        self.log_sum, self.count = self.log_sum + self.log_value, self.count + 1
