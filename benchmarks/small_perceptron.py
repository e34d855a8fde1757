"""A ReLU network whose chains mix slowly, and runs of the product's sampler on it.

It is small enough that importance sampling from the prior gives the posterior's train error, with
no Markov chain. Its chains use the ramp, the layers' masses and the lasting momentum.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gibbscert.methods.gibbs.keys import Sampler
from gibbscert.nn.compute.energies import make_risk
from gibbscert.nn.compute.potential import NetworkPotential
from gibbscert.nn.cross_entropy import BoundedLoss
from gibbscert.nn.layout import Layout
from gibbscert.nn.networks import Network
from gibbscert.nn.prior import Prior, fresh_mean, layer_scales
from gibbscert.nn.scores import mean_losses
from gibbscert.sampling.chains import ChainSettings, HmcChains

ROWS, INPUTS, HIDDEN, VARIANCE = 150, 2, 3, 9.0
CHAINS, DRAWS = 4, 600
AT_ONCE = 2000  # draws of the prior


class Run(NamedTuple):
    """The train losses of one experiment's chains at β = 1, as [chains, draws]."""

    losses: np.ndarray
    errors: np.ndarray


@cache
def _problem() -> tuple[NetworkPotential, Tensor]:
    """Return the potential and the labels, whose boundary is a noisy pair of crossing lines."""
    generator = np.random.default_rng(0)
    x = generator.standard_normal((ROWS, INPUTS))
    score = x[:, 0] + 0.8 * x[:, 0] * x[:, 1] + 0.2 * generator.standard_normal(ROWS)
    labels, layout = torch.tensor(score > 0).long(), Layout(Network((INPUTS,), 2, [HIDDEN]))
    prior = Prior(fresh_mean(layout, generator), layer_scales(layout, VARIANCE))
    risk = make_risk(layout, BoundedLoss(), torch.tensor(x).float(), labels, 2)
    risk.reblock(ROWS)
    return NetworkPotential(risk, prior, 1.0, fast=True), labels


def _losses(logits: Tensor) -> np.ndarray:
    """Return each network's mean loss and its error rate."""
    potential, labels = _problem()
    means = mean_losses(logits, labels, potential.risk.loss)
    return np.array([means["cross_entropy"], means["zero_one"]])


def mean_train_error(draws: int = 4_000_000) -> tuple[float, float]:
    """Return the posterior's train error and its standard error, from draws of the prior that are
    weighted by exp(-U)."""
    potential, generator, found = _problem()[0], torch.Generator().manual_seed(0), []
    for _ in range(draws // AT_ONCE):
        z = torch.randn(AT_ONCE, len(potential.scale), generator=generator, dtype=torch.float64)
        value, logits = potential.energy(z)
        found.append([value.numpy(), _losses(logits)[1]])
    potentials, errors = np.concatenate(found, axis=1)
    weights = np.exp(potentials.min() - potentials)
    mean = np.average(errors, weights=weights)
    return float(mean), float(np.linalg.norm(weights * (errors - mean)) / weights.sum())


def runs(count: int, seed: int) -> list[Run]:
    """They are sampled as one batch, and so share the masses and the step size."""
    usual = Sampler(chains=count * CHAINS).model_dump(exclude={"keep_every"})
    chains, draws = HmcChains(_problem()[0], seed, 1.0, ChainSettings(**usual)), []
    while not chains.ready:
        chains.prepare()
    for _ in range(DRAWS):
        chains.draw()
        draws.append(_losses(chains.state.outputs))
    losses, errors = np.array(draws).reshape(DRAWS, 2, count, CHAINS).transpose(1, 2, 3, 0)
    return list(map(Run, losses, errors))
