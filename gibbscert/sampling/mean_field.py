"""Train the posterior G = N(mean, diag(softplus(ρ)²)) by the reparametrisation gradient."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional

from gibbscert.sampling import optimisers
from gibbscert.sampling.graphs import Resident
from gibbscert.sampling.noise import Noise

RiskGradient = Callable[[Tensor], tuple[Tensor, Tensor]]
TRAINING_DELTA = 0.025  # the objective's own δ, so that changing `delta` re-trains nothing


def gaussian_kl(mean: Tensor, scale: Tensor, prior_mean: Tensor, prior_scale: Tensor) -> Tensor:
    """Return KL(G‖P) for two diagonal Gaussians."""
    ratio, shift = scale / prior_scale, (mean - prior_mean) / prior_scale
    return ((ratio.square() + shift.square() - 1) / 2 - ratio.log()).sum()


class Slopes(NamedTuple):
    by_risk: Tensor | float
    by_kl: Tensor | float
    lam: Tensor  # after this step


class Objective(Protocol):
    @property
    def lam(self) -> float:
        """Return the starting value of the objective's own parameter λ."""

    def step(self, risk: Tensor, kl: Callable[[], Tensor], lam: Tensor) -> Slopes:
        """Return the objective's derivatives in the risk and in KL, and the updated λ."""


@dataclass(frozen=True)
class LambdaBound:
    """This objective is the PAC-Bayes-λ bound, (risk + (KL + Λ)/(nλ)) / (1 - λ/2).

    Λ is log(2√n/δ), and λ is learnt by projected gradient descent.
    """

    n: int
    lam: float
    rate: float

    def step(self, risk: Tensor, kl: Callable[[], Tensor], lam: Tensor) -> Slopes:
        front = 2 / (2 - lam)
        penalty = (kl() + math.log(2 * math.sqrt(self.n) / TRAINING_DELTA)) / (self.n * lam)
        slope = front * (front / 2 * (risk + penalty) - penalty / lam)
        return Slopes(front, front / (self.n * lam), (lam - self.rate * slope).clamp(0.001, 1.999))


@dataclass(frozen=True)
class WeightedKL:
    """This objective is risk + weight·KL."""

    weight: float
    lam: float = 1.0  # unused, since this objective has no λ

    def step(self, risk: Tensor, kl: Callable[[], Tensor], lam: Tensor) -> Slopes:
        return Slopes(1.0, self.weight, lam)


@dataclass(frozen=True)
class Optimiser:
    """These settings choose the optimiser, `adam` or plain `sgd`.

    Adam follows a cosine schedule, and moves each mean in units of its starting standard deviation.
    """

    name: str
    learning_rate: float
    momentum: float
    steps: int


class _MeanFieldState(NamedTuple):
    parameters: Tensor  # mean and ρ
    memory: Tensor  # the optimiser's running moments
    lam: Tensor  # the objective's λ
    noise: Tensor  # the standard normal draw of the coming step
    rate: Tensor  # the learning rate of the coming step


class MeanFieldTrainer:
    """This trains G. An update is one CUDA graph, and copies nothing from the device."""

    def __init__(
        self,
        prior: tuple[Tensor, Tensor],
        objective: Objective,
        optimiser: Optimiser,
        start: tuple[Tensor, Tensor] | None = None,
    ) -> None:
        """Start at `start`, or else at `prior`. Each is a mean and a standard deviation."""
        self.prior, self.objective, self.optimiser = prior, objective, optimiser
        mean, scale = start or prior
        parameters = torch.stack([mean, scale + torch.log(-torch.expm1(-scale))])
        memory = parameters.new_zeros(2, *parameters.shape)
        lam = mean.new_full((), objective.lam, dtype=torch.float64)
        self._training = Resident(
            _MeanFieldState(parameters, memory, lam, mean, mean.new_zeros(()))
        )
        self._units = torch.stack([scale, scale.clamp_min(1)])
        self.step = 0

    @property
    def mean(self) -> Tensor:
        return self._training.state.parameters[0].clone()

    @property
    def scale(self) -> Tensor:
        return functional.softplus(self._training.state.parameters[1])

    @property
    def lam(self) -> float:
        return float(self._training.state.lam)

    def state(self) -> dict[str, Tensor]:
        now = self._training.state
        return {name: getattr(now, name).cpu() for name in ("parameters", "memory", "lam")}

    def resume(self, state: Mapping[str, Tensor], step: int) -> None:
        self._training.set(**state)
        self.step = step

    def _updated(self, risk_gradient: RiskGradient, now: _MeanFieldState) -> _MeanFieldState:
        """Take one optimiser step on the mean, ρ and λ, from one draw, and return the state."""
        (prior_mean, prior_scale), (mean, rho) = self.prior, now.parameters
        scale = functional.softplus(rho)
        risk, slope = risk_gradient(torch.addcmul(mean, scale, now.noise))
        by_risk, by_kl, lam = self.objective.step(
            risk, lambda: gaussian_kl(mean, scale, *self.prior), now.lam
        )
        precision = by_kl / prior_scale.square()
        slope = slope * by_risk
        by_mean = torch.addcmul(slope, mean - prior_mean, precision)
        by_scale = slope * now.noise + scale * precision - by_kl / scale
        gradient = torch.stack([by_mean, by_scale * rho.sigmoid()])

        if self.optimiser.name == "adam":
            direction = optimisers.adam_direction(now.memory, gradient).mul_(self._units)
        else:
            direction = optimisers.sgd_direction(now.memory, gradient, self.optimiser.momentum)
        now.parameters.addcmul_(direction, now.rate, value=-1)
        return now._replace(lam=lam)

    def update(self, noise: Noise, risk_gradient: RiskGradient, key: Hashable = "") -> None:
        """Take one step, from one draw of weights. `key` tells different `risk_gradient`s apart."""
        optimiser, rate = self.optimiser, self.optimiser.learning_rate
        if optimiser.name == "adam":
            rate *= optimisers.adam_factor(self.step, optimiser.steps)
        self._training.set(rate=rate)
        noise.child("step", self.step).fill(self._training.state.noise)
        self._training.apply(lambda now: self._updated(risk_gradient, now), key)
        self.step += 1
