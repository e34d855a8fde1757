"""Effective samples of U per second, at β = 1."""

import time
from typing import Any

import numpy as np

from gibbscert.diagnostics import convergence
from gibbscert.methods.gibbs.keys import Keys
from gibbscert.pipeline import Pipeline
from gibbscert.sampling.chains import Chains, ChainSettings
from gibbscert.stages.problem import Problem

DRAWS = 300  # per chain; it doubles until they are worth FEWEST_EFFECTIVE
FEWEST_EFFECTIVE = 200


def measure(problem: Problem, pipeline: Pipeline, peer_seconds: float) -> dict[str, Any]:
    """Our chains with the default settings, then the peer from where they ended."""
    from benchmarks import peer

    hmc = pipeline.run.keys(Keys).hmc.model_dump(exclude={"keep_every", "draws", "prior_draws"})
    potential = problem.potential(problem.risk(rough_force=True), pipeline.run.experiment.lam, None)
    chains = Chains(potential, pipeline.run.seed, 1.0, ChainSettings(**hmc))
    while not chains.ready:
        chains.prepare()
    values: list[np.ndarray] = []
    started, size = time.perf_counter(), 0.0
    while size < FEWEST_EFFECTIVE:
        for _ in range(max(DRAWS, len(values))):
            chains.draw()
            values.append(chains.state.potential.cpu().numpy())
        size = convergence.ess(np.array(values).T)
    ours = {"ess": size, "seconds": time.perf_counter() - started}
    starts = potential.geometry.weights(chains.state.position).cpu().numpy()
    theirs = peer.measure(problem, starts, values[-1], float(np.var(values)), peer_seconds)
    return {"ours": ours, "blackjax": theirs}
