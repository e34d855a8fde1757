"""Timing a sampler that is warmed up, and our own chains as one."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from gibbscert.diagnostics import convergence
from gibbscert.methods.gibbs.keys import Sampler
from gibbscert.sampling.chains import Chains, ChainSettings
from gibbscert.stages.problem import Problem

FEWEST_DRAWS = 16  # of a chain, below which an ESS means little
Draw = Callable[[], Any]  # U of each chain, on any device


def rate_of(draw: Draw, seconds: float) -> dict[str, float]:
    values, started = list[list[float]](), time.perf_counter()
    while len(values) < FEWEST_DRAWS or time.perf_counter() - started < seconds:
        values.append(draw().tolist())
    taken, draws = time.perf_counter() - started, np.array(values).T
    size = convergence.ess(draws)
    return {
        "rate": size / taken,
        "ess": size,
        "mean": float(draws.mean()),
        "mcse": convergence.mcse(draws, size),
        "draws": draws.size,
    }


def warm_chains(problem: Problem, lam: float, hmc: Sampler) -> tuple[Draw, torch.Tensor]:
    """And where they stand, in the coordinates (w - μ₀)/σ."""
    potential = problem.potential(problem.risk(), lam, None, fast=True)
    settings = {key: getattr(hmc, key) for key in Sampler.model_fields if key != "keep_every"}
    chains = Chains(potential, 0, 1.0, ChainSettings(**settings))
    while not chains.ready:
        chains.prepare()

    def draw() -> torch.Tensor:
        chains.draw()
        return chains.state.potential

    weights = potential.geometry.weights(chains.state.position)
    return draw, (weights - problem.prior.mean) / problem.prior.scale
