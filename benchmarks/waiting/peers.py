"""BlackJAX's HMC and its Metropolis-adjusted microcanonical sampler, on the same density.

Their warm-up is made of BlackJAX's window schedule, dual averaging and estimators of the mass,
pooled over the chains. It is stepped from here, so that a run can be capped and its compilation
timed apart. Its trajectories start short, its transitions count as draws, and afterwards the step
size goes on settling as ours does.
"""

import math
import time
from collections.abc import Callable, Iterator
from itertools import count, pairwise
from typing import Any

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
import torch
from blackjax.adaptation.metric_recipes import lookup_recipe
from blackjax.adaptation.step_size import dual_averaging_adaptation
from blackjax.adaptation.window_adaptation import build_schedule

from benchmarks.waiting.answer import Transition
from benchmarks.waiting.settings import (
    ACCEPTANCE,
    CHAINS,
    ESTIMATORS,
    GROWTH,
    JITTER,
    NAMES,
    UNIT,
    WARMUP,
    Setting,
)
from gibbscert.sampling.adaptation import StepSize
from gibbscert.stages.problem import Problem

VERSION = blackjax.__version__
FIRST_STEP_SIZE = 0.003
Array = Any


def potential_of(problem: Problem) -> Callable[[Array], Array]:
    """n·L̃ of a perceptron, in the coordinates in which the prior is N(0, I)."""
    tensors = (*problem.rows["train"], problem.prior.mean, problem.prior.scale)
    x, y, mean, scale = (jnp.asarray(tensor.cpu().numpy()) for tensor in tensors)
    x, truth = x.reshape(len(x), -1), jax.nn.one_hot(y, problem.classes)
    shapes, ends = list(problem.layout.shapes.values()), np.cumsum([0, *problem.layout.sizes])

    def potential(z: Array) -> Array:
        w, hidden = mean + scale * z, x
        parts = [
            w[a:b].reshape(shape) for (a, b), shape in zip(pairwise(ends), shapes, strict=True)
        ]
        for depth, (weight, bias) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
            hidden = (jax.nn.relu(hidden) if depth else hidden) @ weight.T + bias
        nll = -(jax.nn.log_softmax(hidden) * truth).sum(1)
        return jnp.minimum(nll / problem.loss.ceiling, 1).sum()

    z = torch.randn(1, problem.layout.size, generator=torch.Generator().manual_seed(0))
    ours, _ = problem.risk().total(problem.prior.mean + problem.prior.scale * z.to(problem.device))
    np.testing.assert_allclose(potential(z[0].numpy()), ours.item(), rtol=1e-4)
    return potential


class Adaptation:
    """Of the step size, and of the mass unless that is to stay a unit."""

    def __init__(self, size: int, mass: str) -> None:
        self.begin_averaging, self.average, self.averaged = dual_averaging_adaptation(ACCEPTANCE)
        self.estimator = lookup_recipe(ESTIMATORS[0] if mass == UNIT else mass).build_core()
        self.step_size, self.window = FIRST_STEP_SIZE, self.estimator.init(size)
        self.averaging = self.begin_averaging(self.step_size)
        buffer = WARMUP // 4
        schedule = build_schedule(WARMUP, buffer, buffer, WARMUP - 2 * buffer)
        self.schedule = np.zeros_like(schedule) if mass == UNIT else np.asarray(schedule)

    def _warm_up(self, index: int, states: Array, acceptance: float) -> None:
        self.averaging = self.average(self.averaging, acceptance)
        self.step_size = math.exp(self.averaging.log_step_size)
        in_window, ends_window = self.schedule[index]
        if in_window:
            for position, gradient in zip(states.position, states.logdensity_grad, strict=True):
                self.window = self.estimator.update(self.window, position, gradient)
        if ends_window or index + 1 == WARMUP:
            self.step_size = float(self.averaged(self.averaging))
            self.settling = StepSize(math.log(self.step_size))
        if ends_window:
            self.window = self.estimator.final(self.window)
            self.averaging = self.begin_averaging(self.step_size)

    def update(self, index: int, states: Array, acceptance: float) -> None:
        if index < WARMUP:
            self._warm_up(index, states, acceptance)
        else:
            self.settling.settle(acceptance, ACCEPTANCE)
            self.step_size = self.settling.value


class Hmc:
    gradients_per_step = 1

    def __init__(self, problem: Problem, lam: float, chains: int = CHAINS) -> None:
        started, potential = time.perf_counter(), potential_of(problem)
        self.size, self.chains = problem.layout.size, chains
        self.density = lambda z: -lam * potential(z) - (z**2).sum() / 2
        self.start = jax.jit(jax.vmap(lambda z: blackjax.hmc.init(z, self.density)))
        self.move = jax.jit(jax.vmap(self._jittered, (0, 0, None, None, None)))
        next(self.transitions(Setting(2, UNIT), 0))
        self.compile_seconds = time.perf_counter() - started

    def _kernel(
        self, key: Array, state: Array, step_size: Array, mass: Array, steps: Array
    ) -> Array:
        return blackjax.hmc.build_kernel()(key, state, self.density, step_size, mass, steps)

    def _jittered(self, key: Array, state: Array, step_size: Array, *rest: Array) -> Array:
        jitter, key = jax.random.split(key)
        step_size *= jax.random.uniform(jitter, minval=1 - JITTER, maxval=1 + JITTER)
        state, info = self._kernel(key, state, step_size, *rest)
        value = -state.logdensity - (state.position**2).sum() / 2
        return state, value, jnp.nan_to_num(info.acceptance_rate)

    def transitions(self, setting: Setting, seed: int) -> Iterator[Transition]:
        start, root = jax.random.split(jax.random.key(seed))
        states = self.start(jax.random.normal(start, (self.chains, self.size)))
        adaptation, gradients = Adaptation(self.size, setting.mass), 0
        for index in count():
            keys = jax.random.split(jax.random.fold_in(root, index), self.chains)
            steps = min(setting.length, GROWTH * (index + 1)) // self.gradients_per_step
            tuning = adaptation.step_size, adaptation.window.inverse_mass_matrix, steps
            states, values, accepted = self.move(keys, states, *tuning)
            adaptation.update(index, states, float(accepted.mean()))
            gradients += self.chains * steps * self.gradients_per_step
            yield Transition(np.asarray(values), gradients, warming=False)


class Microcanonical(Hmc):
    """Its velocity has unit length, so its steps are √dimension times as long."""

    gradients_per_step = 2

    def _kernel(
        self, key: Array, state: Array, step_size: Array, mass: Array, steps: Array
    ) -> Array:
        kernel = blackjax.adjusted_mclmc.build_kernel()
        return kernel(key, state, self.density, step_size * self.size**0.5, (steps,), mass)


PEERS = dict(zip(NAMES, (Hmc, Microcanonical), strict=True))
