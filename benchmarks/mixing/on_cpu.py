"""Effective samples for a second of one core, at β = 1: against BlackJAX, and without the ramp."""

import math
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch

from benchmarks.mixing import rates
from gibbscert.config.resolve import Run
from gibbscert.methods.gibbs.keys import Sampler
from gibbscert.methods.shared.problem import Problem
from gibbscert.nn.compute.backends import compiled
from gibbscert.sampling import adaptation

Load = Callable[[str], tuple[Problem, Run]]
LEAST_ESS = 1000
PEER_SECONDS = 600
RAMPS = {"ours": adaptation.RAMP, "no_ramp": 0.0}


def _warm_chains(problem: Problem, run: Run) -> tuple[rates.Tuned, torch.Tensor]:
    settings = run.experiment.as_json()["hmc"]
    hmc = Sampler(**{key: settings[key] for key in Sampler.model_fields})
    return rates.warm_chains(problem, 1.0, hmc)


def _peer(problem: Problem, start: torch.Tensor) -> dict[str, Any]:
    """Run BlackJAX with the mass whose trajectories are quicker. They all last equally long."""
    from benchmarks.mixing.peer import MASSES, Peer  # which needs the `bench` extra

    peer = Peer(problem, 1.0, start)
    tuned = {mass: peer.tuned(mass) for mass in MASSES}
    mass = max(tuned, key=lambda each: tuned[each].step_size)
    return {**rates.rate_of(tuned[mass], PEER_SECONDS, clock=time.process_time), "mass": mass}


def _ours(problem: Problem, run: Run, ramp: float, least_ess: int) -> dict[str, float]:
    with mock.patch.object(adaptation, "RAMP", ramp):
        return rates.rate_of(_warm_chains(problem, run)[0], 0, least_ess, time.process_time)


def mixing(load: Load) -> dict[str, Any]:
    """Measure our chains on binary_half with and without the ramp, and BlackJAX's."""
    problem, run = load("binary_half")
    runs = {side: _ours(problem, run, width, LEAST_ESS) for side, width in RAMPS.items()}
    return {**runs, "peer": _peer(problem, _warm_chains(problem, run)[1])}


def deep_step(load: Load) -> dict[str, Any]:
    """Measure the ramp and the two halves of the rows on mnist14_half.

    An ESS of 1,000 would take hours, so the runs are short.
    """
    problem, run = load("mnist14_half")
    runs = {side: _ours(problem, run, width, 0) for side, width in RAMPS.items()}
    with mock.patch.object(compiled, "HALVED_FROM", math.inf):
        return {**runs, "no_halves": _ours(problem, run, adaptation.RAMP, 0)}
