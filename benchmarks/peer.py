"""BlackJAX's HMC on the same density, tuned for effective samples of U per second.

It starts from draws of our chains, so it pays for no burn-in, and neither tuning nor compilation is
timed. It tries a unit mass and its own window adaptation, each with several trajectory lengths.
"""

import math
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import blackjax
import jax
import jax.numpy as jnp
import numpy as np

from gibbscert.diagnostics import convergence
from gibbscert.stages.problem import Problem

LENGTHS = (20, 60, 150)
FINALISTS = 2
ACCEPTANCE = 0.75
Array = Any


def potential_of(problem: Problem) -> Callable[[Array], Array]:
    x, y = (jnp.asarray(tensor.cpu().numpy()) for tensor in problem.rows["train"])
    x, truth = x.reshape(len(x), -1), jax.nn.one_hot(y, problem.classes)
    shapes, ends = list(problem.layout.shapes.values()), np.cumsum([0, *problem.layout.sizes])

    def potential(w: Array) -> Array:
        parts = [
            w[a:b].reshape(shape) for (a, b), shape in zip(pairwise(ends), shapes, strict=True)
        ]
        hidden = x
        for depth, (weight, bias) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
            hidden = (jax.nn.relu(hidden) if depth else hidden) @ weight.T + bias
        nll = -(jax.nn.log_softmax(hidden) * truth).sum(1)
        return jnp.minimum(nll / problem.loss.ceiling, 1).sum()

    return potential


class _Peer:
    def __init__(self, problem: Problem, starts: np.ndarray, values: np.ndarray) -> None:
        potential, self.key = potential_of(problem), jax.random.key(0)
        mean, scale = (
            jnp.asarray(t.cpu().numpy()) for t in (problem.prior.mean, problem.prior.scale)
        )
        self.potentials = jax.jit(jax.vmap(potential))
        np.testing.assert_allclose(self.potentials(starts), values, rtol=1e-4)
        self.density = lambda w: -potential(w) - (((w - mean) / scale) ** 2).sum() / 2
        self.states = jax.vmap(lambda w: blackjax.hmc.init(w, self.density))(jnp.asarray(starts))
        kernel = blackjax.hmc.build_kernel()

        def move(key: Array, state: Array, step_size: Array, mass: Array, steps: Array) -> Array:
            jitter, key = jax.random.split(key)
            step_size *= jax.random.uniform(jitter, minval=0.8, maxval=1.2)
            return kernel(key, state, self.density, step_size, mass, steps)

        self.move = jax.jit(jax.vmap(move, (0, 0, None, None, None)))

    def draw(self, step_size: float, mass: Array, steps: int) -> tuple[float, float]:
        """The mean acceptance, and the seconds that it took."""
        self.key, *keys = jax.random.split(self.key, 1 + len(self.states.position))
        started = time.perf_counter()
        self.states, info = self.move(jnp.stack(keys), self.states, step_size, mass, steps)
        return float(info.acceptance_rate.mean()), time.perf_counter() - started

    def step_size(self, first: float, mass: Array) -> float:
        for k in range(10):
            first *= math.exp((self.draw(first, mass, 20)[0] - ACCEPTANCE) / math.sqrt(1 + k))
        return first

    def window(self, draws: int) -> tuple[float, Array]:
        options = {"initial_step_size": 0.003, "target_acceptance_rate": ACCEPTANCE}
        adaptation = blackjax.window_adaptation(
            blackjax.hmc, self.density, num_integration_steps=20, **options
        )
        (_, tuned), _ = adaptation.run(jax.random.key(1), self.states.position[0], draws)
        return float(tuned["step_size"]), tuned["inverse_mass_matrix"]

    def run(self, seconds: float, step_size: float, mass: Array, steps: int) -> dict[str, Any]:
        values, spent, acceptances = [self.potentials(self.states.position)], 0.0, []
        while spent < seconds or len(values) < 4:
            acceptance, took = self.draw(step_size, mass, steps)
            spent += took
            acceptances.append(acceptance)
            values.append(self.potentials(self.states.position))
        return {
            "values": np.array(values, float).T,
            "seconds": spent,
            "acceptance": np.mean(acceptances),
        }


def measure(
    problem: Problem, starts: np.ndarray, values: np.ndarray, variance: float, seconds: float
) -> dict[str, Any]:
    """The best of `FINALISTS` runs of `seconds` each; the trials take as long as one more.

    Trials are too short for an ESS, so they are ranked by what their lag-one correlation implies.
    That favours short trajectories, so the finalists differ in length.
    """
    peer, trials = _Peer(problem, starts, values), []
    masses = {
        "unit": (0.004, jnp.ones(starts.shape[1])),
        "window": peer.window(max(40, int(seconds / 4))),
    }
    for name, (first, mass) in masses.items():
        step_size = peer.step_size(first, mass)
        for steps in LENGTHS:
            trial = peer.run(seconds / 6, step_size, mass, steps)
            jumps = np.diff(trial["values"]) ** 2
            rho = max(0.0, 1 - jumps.mean() / (2 * variance))
            rate = jumps.size * (1 - rho) / (1 + rho) / trial["seconds"]
            trials.append({"mass": name, "steps": steps, "step_size": step_size, "rate": rate})
    finals: list[dict[str, Any]] = []
    for trial in sorted(trials, key=lambda trial: -trial["rate"]):
        if len(finals) < FINALISTS and all(trial["steps"] != final["steps"] for final in finals):
            final = peer.run(seconds, trial["step_size"], masses[trial["mass"]][1], trial["steps"])
            size = convergence.ess(final.pop("values")[:, 1:])
            finals.append({**trial, **final, "ess": size})
    best = max(finals, key=lambda final: final["ess"] / final["seconds"])
    return {**best, "version": blackjax.__version__, "trials": trials, "finals": finals}
