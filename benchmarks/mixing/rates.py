"""Timing a sampler that is warmed up, and our own chains as one."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from gibbscert.methods.gibbs.keys import Sampler
from gibbscert.methods.shared.problem import Problem
from gibbscert.sampling import convergence
from gibbscert.sampling.chains import ChainSettings, HmcChains

FEWEST_DRAWS = 16  # of a chain, below which an ESS means little


class Tuned(NamedTuple):
    draw: Callable[[], tuple[Any, Any]]  # returns U of each chain and their mean acceptance
    step_size: float


def rate_of(
    sampler: Tuned,
    seconds: float,
    least_ess: float = 0,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """Draw for at least `seconds` and until the ESS is reached, and return the run's figures."""
    values, acceptance, started = list[list[float]](), 0.0, clock()
    needed = max(FEWEST_DRAWS, least_ess)
    while len(values) < needed or clock() - started < seconds:
        potentials, accepted = sampler.draw()
        values.append(potentials.tolist())
        acceptance += float(accepted)
        if len(values) == needed and convergence.ess(np.array(values).T) < least_ess:
            needed += needed // 10
    taken, draws = clock() - started, np.array(values).T
    size = convergence.ess(draws)
    return {
        "rate": size / taken,
        "ess": size,
        "mean": float(draws.mean()),
        "mcse": convergence.mcse(draws, size),
        "draws": draws.size,
        "seconds": taken,
        "step_size": sampler.step_size,
        "acceptance": acceptance / len(values),
    }


def warm_chains(problem: Problem, lam: float, hmc: Sampler) -> tuple[Tuned, torch.Tensor]:
    """Return our warmed-up chains, and where they stand in the coordinates (w - μ₀)/σ."""
    potential = problem.potential(problem.risk(), lam, None, fast=True)
    settings = {key: getattr(hmc, key) for key in Sampler.model_fields if key != "keep_every"}
    chains = HmcChains(potential, 0, 1.0, ChainSettings(**settings))
    while not chains.ready:
        chains.prepare()

    def draw() -> tuple[torch.Tensor, torch.Tensor]:
        info = chains.draw()
        return chains.state.potential, info.acceptance.mean()

    weights = potential.geometry.weights(chains.state.position)
    return Tuned(draw, chains.frozen_step_size), (
        weights - problem.prior.mean
    ) / problem.prior.scale
