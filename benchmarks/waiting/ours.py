"""Our chains at β = 1, with an experiment's default settings."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.waiting.answer import TOLERANCE, Transition
from gibbscert.artifacts.files import read_json
from gibbscert.config.resolve import Run
from gibbscert.diagnostics import convergence
from gibbscert.methods.gibbs.keys import Keys
from gibbscert.sampling.chains import Chains, ChainSettings
from gibbscert.stages.problem import Problem

REFERENCE_DRAWS = 200  # of a chain, at a time
REFERENCE_ERROR = TOLERANCE / 5
RECORDS = Path(__file__).parents[1] / "recorded"


def transitions(problem: Problem, run: Run, seed: int) -> Iterator[Transition]:
    """Fitting the metric is part of the first."""
    hmc = run.keys(Keys).hmc.model_dump(exclude={"keep_every", "draws", "prior_draws"})
    potential = problem.potential(problem.risk(rough_force=True), run.experiment.lam, None)
    chains = Chains(potential, seed, 1.0, ChainSettings(**hmc))
    while True:
        warming = not chains.ready
        if warming:
            chains.prepare()
        else:
            chains.draw()
        yield Transition(chains.state.potential.cpu().numpy(), chains.gradients, warming)


def reference(run: Iterator[Transition]) -> dict[str, float]:
    """The later half of a run that goes on until its error is a fifth of the tolerance."""
    drawn = (each.values for each in run if not each.warming)
    values = list(islice(drawn, REFERENCE_DRAWS))
    while True:
        values += islice(drawn, REFERENCE_DRAWS)
        draws = np.array(values[len(values) // 2 :]).T
        mean, error = float(draws.mean()), convergence.mcse(draws, convergence.ess(draws))
        if error <= REFERENCE_ERROR * mean:
            rhat = convergence.rhat(draws)
            return {"mean": mean, "mcse": error, "rhat": rhat, "draws": draws.size}


def recorded_reference(experiment: str) -> dict[str, float] | None:
    """The recorded run's chains at β = 1, if their error is small enough. Its seed is 0."""
    certificate = read_json(RECORDS / experiment / "certificate.json")
    gibbs = certificate["methods"]["gibbs"]
    loss, scale = gibbs["nodes"][-1]["cross_entropy"], certificate["n"] * gibbs["lambda"]
    if loss["mcse"] > REFERENCE_ERROR * loss["mean"]:
        return None
    node = read_json(RECORDS / experiment / "run.json")["nodes"][-1]
    return {
        "mean": scale * loss["mean"],
        "mcse": scale * loss["mcse"],
        "rhat": node["rhat"],
        "draws": node["chains"] * node["draws"],
    }
