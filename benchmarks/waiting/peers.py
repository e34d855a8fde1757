"""BlackJAX's HMC and its Metropolis-adjusted microcanonical sampler, on the same density.

Their warm-up is BlackJAX's schedule of windows, dual averaging and Welford's variances, pooled over
the chains. It is stepped from here, so that a run can be capped and its compilation timed apart.
"""

import time
from collections.abc import Callable, Iterator
from itertools import count, pairwise, product
from typing import Any, NamedTuple

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
import torch
from blackjax.adaptation.mass_matrix import mass_matrix_adaptation
from blackjax.adaptation.step_size import dual_averaging_adaptation
from blackjax.adaptation.window_adaptation import build_schedule

from benchmarks.waiting.answer import Transition
from gibbscert.stages.problem import Problem

VERSION = blackjax.__version__
CHAINS, WARMUP, JITTER = 4, 60, 0.2
Array = Any


class Setting(NamedTuple):
    length: int  # gradients in a trajectory
    windows: bool  # whether the mass is adapted; else it stays the prior's precision


SETTINGS = [Setting(*each) for each in product((20, 60, 150), (False, True))]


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


class Hmc:
    name, acceptance, gradients_per_step = "BlackJAX HMC", 0.75, 1

    def __init__(self, problem: Problem, lam: float) -> None:
        started, potential = time.perf_counter(), potential_of(problem)
        self.size = problem.layout.size
        self.density = lambda z: -lam * potential(z) - (z**2).sum() / 2
        self.start = jax.jit(jax.vmap(lambda z: blackjax.hmc.init(z, self.density)))
        self.move = jax.jit(jax.vmap(self._jittered, (0, 0, None, None, None)))
        for _ in zip(range(2), self.transitions(Setting(2, True), 0), strict=False):
            pass
        self.compile_seconds = time.perf_counter() - started

    def _first_step_size(self) -> float:
        return 0.01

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
        states = self.start(jax.random.normal(start, (CHAINS, self.size)))
        begin_averaging, average, averaged = dual_averaging_adaptation(self.acceptance)
        begin_window, add_to_window, end_window = mass_matrix_adaptation()
        step_size, window = self._first_step_size(), begin_window(self.size)
        averaging, steps = begin_averaging(step_size), setting.length // self.gradients_per_step
        schedule = np.asarray(build_schedule(WARMUP))
        for index in count():
            keys = jax.random.split(jax.random.fold_in(root, index), CHAINS)
            mass = window.inverse_mass_matrix
            states, values, accepted = self.move(keys, states, float(step_size), mass, steps)
            if index < WARMUP:
                averaging = average(averaging, accepted.mean())
                step_size = jnp.exp(averaging.log_step_size)
                in_window, ends_window = schedule[index] * setting.windows
                if in_window:
                    for position in states.position:
                        window = add_to_window(window, position)
                if ends_window:
                    window, step_size = end_window(window), averaged(averaging)
                    averaging = begin_averaging(step_size)
                if index + 1 == WARMUP:
                    step_size = averaged(averaging)
            gradients = CHAINS * (index + 1) * setting.length
            yield Transition(np.asarray(values), gradients, index < WARMUP)


class Microcanonical(Hmc):
    """Its velocity has unit length, so its steps are √dimension times as long."""

    name, acceptance, gradients_per_step = "BlackJAX adjusted MCLMC", 0.9, 2

    def _first_step_size(self) -> float:
        return super()._first_step_size() * self.size**0.5

    def _kernel(
        self, key: Array, state: Array, step_size: Array, mass: Array, steps: Array
    ) -> Array:
        kernel = blackjax.adjusted_mclmc.build_kernel()
        return kernel(key, state, self.density, step_size, (steps,), mass)


PEERS = (Hmc, Microcanonical)
