"""BlackJAX's HMC on the same posterior, vmapped over the same chains."""

import math
import os
from collections.abc import Callable
from itertools import count, pairwise
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the card is shared with torch

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from torch import Tensor

from benchmarks.mixing.rates import Tuned
from gibbscert.methods.shared.problem import Problem
from gibbscert.sampling.adaptation import StepSize
from gibbscert.sampling.chains import MOST_STEPS_PER_TURN, TURN

MASSES = ("unit", "Fisher")
FIRST_STEP_SIZE, ACCEPTANCE, JITTER = 0.01, 0.75, 0.2
SEARCH, SEARCH_STEPS, SETTLING = 20, 10, 8  # short trajectories, and then whole ones
Array = Any


def _potential(problem: Problem, lam: float) -> Callable[[Array, Array], Array]:
    """U of a ReLU perceptron, in the coordinates in which the prior is N(0, I). The rows are an
    argument, so that they are not compiled in."""
    shapes, ends = list(problem.layout.shapes.values()), np.cumsum([0, *problem.layout.sizes])

    def potential(z: Array, constants: Array) -> Array:
        hidden, y, mean, scale = constants
        w, places = mean + scale * z, zip(pairwise(ends), shapes, strict=True)
        parts = [w[a:b].reshape(shape) for (a, b), shape in places]
        for depth, (weight, bias) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
            hidden = (jax.nn.relu(hidden) if depth else hidden) @ weight.T + bias
        nll = -(jax.nn.log_softmax(hidden) * jax.nn.one_hot(y, problem.classes)).sum(1)
        return lam * jnp.minimum(nll / problem.loss.ceiling, 1).sum()

    return potential


def _on_device(problem: Problem, z: Tensor) -> list[Array]:
    """Return the positions, and then the constants of `_potential`, as JAX's arrays."""
    jax.config.update("jax_default_matmul_precision", "highest")
    (x, y), prior = problem.rows["train"], problem.prior
    device = jax.devices("gpu" if x.is_cuda else "cpu")[0]
    tensors = z, x.flatten(1), y.int(), prior.mean, prior.scale
    return [jax.device_put(each.cpu().numpy(), device) for each in tensors]


def jitted_gradient(problem: Problem, z: Tensor) -> Callable[[], Array]:
    """Return a function that computes ∇U at one position, or at a batch of them by `vmap`."""
    positions, *constants = _on_device(problem, z)
    gradient = jax.grad(_potential(problem, 1.0))
    jitted = jax.jit(jax.vmap(gradient, (0, None)) if z.ndim == 2 else gradient)
    return lambda: jitted(positions, constants)


class Peer:
    """It starts at `start`, which is in the posterior already. Products are in float32, without
    TF32, as in our Metropolis test."""

    def __init__(self, problem: Problem, lam: float, start: Tensor) -> None:
        z, *self.constants = _on_device(problem, start)
        potential = _potential(problem, lam)

        def density(constants: Array) -> Callable[[Array], Array]:
            return lambda z: -potential(z, constants) - (z**2).sum() / 2

        def move(key: Array, state: Array, constants: Array, size: Array, *rest: Array) -> Array:
            lot, key = jax.random.split(key)
            size *= jax.random.uniform(lot, minval=1 - JITTER, maxval=1 + JITTER)
            state, info = blackjax.hmc.build_kernel()(key, state, density(constants), size, *rest)
            value = -state.logdensity - (state.position**2).sum() / 2
            return state, value, jnp.nan_to_num(info.acceptance_rate)

        begin = jax.vmap(lambda z, constants: blackjax.hmc.init(z, density(constants)), (0, None))
        self.states = jax.jit(begin)(z, self.constants)
        self._move = jax.jit(jax.vmap(move, (0, 0, None, None, None, None)))
        self._keys = (jax.random.split(jax.random.key(k), len(z)) for k in count())

    def _moved(self, size: float, inverse_mass: Array, steps: int) -> tuple[Array, float]:
        arguments = self.states, self.constants, size, inverse_mass, steps
        self.states, values, acceptance = self._move(next(self._keys), *arguments)
        return values, float(acceptance.mean())

    def tuned(self, mass: str) -> Tuned:
        """Trajectories last as long as ours. The Fisher mass is diagonal, from the chains' spread
        of positions and gradients."""
        ratio = self.states.position.std(0) / self.states.logdensity_grad.std(0)
        inverse_mass = jnp.ones_like(ratio) if mass == "unit" else ratio
        size = StepSize(math.log(FIRST_STEP_SIZE))

        def whole(step_size: float) -> tuple[Array, float]:
            steps = min(MOST_STEPS_PER_TURN, math.ceil(TURN / step_size))
            return self._moved(step_size, inverse_mass, steps)

        for _ in range(SEARCH):
            size.track(self._moved(size.value, inverse_mass, SEARCH_STEPS)[1], ACCEPTANCE, gain=1)
        for _ in range(SETTLING):
            size.settle(whole(size.value)[1], ACCEPTANCE)
        return Tuned(lambda: whole(size.average), size.average)
