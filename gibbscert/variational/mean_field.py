"""G = N(mean, diag(softplus(ρ)²)), trained by the reparametrisation gradient."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gibbscert.variational import optimisers

RiskGradient = Callable[[Tensor], tuple[Tensor, Tensor]]
TRAINING_DELTA = 0.025  # of the objective alone, so that `delta` re-trains nothing


def gaussian_kl(mean: Tensor, scale: Tensor, prior_mean: Tensor, prior_scale: Tensor) -> Tensor:
    """KL(G‖P) of two diagonal Gaussians."""
    ratio, shift = scale / prior_scale, (mean - prior_mean) / prior_scale
    return ((ratio.square() + shift.square() - 1) / 2 - ratio.log()).sum()


class Objective(Protocol):
    def step(self, risk: float, kl: float) -> tuple[float, float]:
        """The objective's derivatives in risk and KL. It may update parameters of its own."""


@dataclass
class LambdaBound:
    """(risk + (KL + Λ)/(nλ)) / (1 - λ/2), with λ learnt by projected gradient descent."""

    n: int
    lam: float
    rate: float

    def step(self, risk: float, kl: float) -> tuple[float, float]:
        lam, front = self.lam, 1 / (1 - self.lam / 2)
        budget = (kl + math.log(2 * math.sqrt(self.n) / TRAINING_DELTA)) / self.n
        slope = front**2 / 2 * (risk + budget / lam) - front * budget / lam**2
        self.lam = min(1.999, max(0.001, lam - self.rate * slope))
        return front, front / (self.n * lam)


@dataclass
class WeightedKL:
    """risk + weight·KL."""

    weight: float

    def step(self, risk: float, kl: float) -> tuple[float, float]:
        return 1.0, self.weight


@dataclass(frozen=True)
class Optimiser:
    """`adam` has a cosine schedule and moves means in units of their first sd; `sgd` is plain."""

    name: str
    learning_rate: float
    momentum: float
    steps: int


class MeanField:
    def __init__(
        self,
        prior: tuple[Tensor, Tensor],
        objective: Objective,
        optimiser: Optimiser,
        start: tuple[Tensor, Tensor] | None = None,
    ) -> None:
        """`prior` and `start` are (mean, sd); training starts at the prior by default."""
        self.prior, self.objective, self.optimiser = prior, objective, optimiser
        mean, scale = start or prior
        self.parameters = torch.stack([mean, scale + torch.log(-torch.expm1(-scale))])
        self.units = torch.stack([scale, scale.clamp_min(1)])
        self.memory = self.parameters.new_zeros(2, *self.parameters.shape)
        self.step = 0

    @property
    def mean(self) -> Tensor:
        return self.parameters[0]

    @property
    def scale(self) -> Tensor:
        return functional.softplus(self.parameters[1])

    def update(self, generator: np.random.Generator, risk_gradient: RiskGradient) -> None:
        """One step, from one draw of weights."""
        (prior_mean, prior_scale), mean, scale = self.prior, self.mean, self.scale
        noise = torch.from_numpy(generator.standard_normal(len(mean), np.float32)).to(mean)
        risk, slope = risk_gradient(torch.addcmul(mean, scale, noise))
        kl = gaussian_kl(mean, scale, *self.prior)
        by_risk, by_kl = self.objective.step(float(risk), float(kl))
        precision = by_kl / prior_scale.square()
        slope = slope * by_risk
        by_mean = torch.addcmul(slope, mean - prior_mean, precision)
        by_scale = slope * noise + scale * precision - by_kl / scale
        gradient = torch.stack([by_mean, by_scale * self.parameters[1].sigmoid()])

        optimiser, rate = self.optimiser, self.optimiser.learning_rate
        if optimiser.name == "adam":
            rate *= optimisers.cosine(self.step / optimiser.steps)
            direction = optimisers.adam_direction(self.memory, gradient, self.step + 1) * self.units
        else:
            direction = optimisers.sgd_direction(self.memory, gradient, optimiser.momentum)
        self.parameters = self.parameters.sub(direction, alpha=rate)
        self.step += 1
