"""A learner whose F, KL and true error are all known, and runs of the product's samplers on it.

Each row has a weight of its own, and its label is a coin flip. So the true error of every network
is ½, the posterior is a product of equal factors, and every integral is one over a line. Its
certificates are nearly tight: all that the train error gains on ½ shows in the KL.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.integrate import quad
from scipy.special import expit
from scipy.stats import norm
from torch import Tensor

from gibbscert.methods.gibbs.keys import Sampler, WorkPlanning
from gibbscert.sampling.chains import ChainSettings, HmcChains
from gibbscert.sampling.pilot import PilotRun, PilotSettings
from gibbscert.sampling.potential import Energy, Force, Potential
from gibbscert.sampling.work import WorkPaths

ROWS, LAMBDA, STEEPNESS = 200, 1.9, 6.0
BETAS = tuple(k / 10 for k in range(11))
CHAINS, WARMUP, DRAWS, STEPS = 4, 20, 40, 1000
TRUE_ERROR = 0.5


class Memoriser(Potential):
    """A row is right where its z is positive, and its loss is a logistic step."""

    scale = torch.ones(ROWS, dtype=torch.float64)

    def energy(self, z: Tensor) -> Energy:
        return Energy(LAMBDA * torch.sigmoid(-STEEPNESS * z).sum(1), z)

    def force(self, z: Tensor, ramp: Tensor | None = None) -> Force:
        loss = torch.sigmoid(-STEEPNESS * z)
        return Force(LAMBDA * loss.sum(1), -LAMBDA * STEEPNESS * loss * (1 - loss))


def _integral(beta: float, power: int = 0, end: float = 12.0) -> float:
    def integrand(z: float) -> float:
        loss = expit(-STEEPNESS * z)
        return float(loss**power * np.exp(-beta * LAMBDA * loss) * norm.pdf(z))

    return float(quad(integrand, -12, end, points=[-1])[0])


def free_energy() -> float:
    return float(-ROWS * np.log(_integral(1)))


def mean_loss(beta: float) -> float:
    return _integral(beta, 1) / _integral(beta)


def mean_train_error() -> float:
    return _integral(1, end=0) / _integral(1)


class Walked(NamedTuple):
    work: float
    complexity: float
    potential: float  # at β = 1
    wrong: np.ndarray  # each row there


class Run(NamedTuple):
    """What one experiment leaves: U and the train error as [βs, chains, draws], and two paths."""

    potentials: np.ndarray
    errors: np.ndarray
    forward: Walked
    backward: Walked
    labels: np.ndarray


def _walked(paths: WorkPaths) -> Iterator[Walked]:
    while not paths.done:
        paths.advance()
    z = paths.at_one
    sums = paths.work(), paths.complexity, paths.potential.energy(z).value
    return map(Walked, *(each.tolist() for each in sums), (z < 0).numpy())


def runs(count: int, seed: int) -> list[Run]:
    """They are sampled as one batch, and so share the pilot and the step sizes."""
    potential, draws = Memoriser(), []
    usual = ChainSettings(**Sampler(warmup=WARMUP).model_dump(exclude={"keep_every"}))
    for beta in BETAS:
        chains = HmcChains(potential, seed, beta, replace(usual, chains=count * CHAINS))
        while not chains.ready:
            chains.prepare()
        for _ in range(DRAWS):
            chains.draw()
            draws.append([chains.state.potential, (chains.state.position < 0).double().mean(1)])
    by_beta: np.ndarray = np.array(draws).reshape(len(BETAS), DRAWS, 2, count, CHAINS)
    potentials, errors = by_beta.transpose(2, 3, 0, 4, 1)
    own, pilot = WorkPlanning(), PilotRun(potential, seed, PilotSettings(20, 1.0, 5, 0.6, 0.85))
    while pilot.step < pilot.settings.pilot_steps:
        pilot.advance()
    plan, numbers = pilot.langevin_plan(STEPS // 5, 1, own.step_scale, own.friction), range(count)
    forward = _walked(WorkPaths(potential, plan, seed, numbers))
    backward = _walked(WorkPaths(potential, plan, seed, numbers, chains.state.position[::CHAINS]))
    labels = np.random.default_rng(seed).integers(2, size=(count, ROWS))
    return list(map(Run, potentials, errors, forward, backward, labels))
