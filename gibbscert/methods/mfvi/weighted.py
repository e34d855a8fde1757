"""Train a mean-field posterior whose KL weight is chosen for the 0-1 certificate.

It is written to mfvi/weighted/posterior.h5.

A short fit minimises L̃ + weight·KL/n at each weight, and the most promising weight gets a full
one. The bound holds for all posteriors at once, so the choice is free. The Monte Carlo interval
does not, so the draws that make the choice are not used again.
"""

import math
from typing import Any

import numpy as np

from gibbscert.base.streams import Streams
from gibbscert.jobs.devices import on_device
from gibbscert.jobs.job import Job
from gibbscert.methods.mfvi.fit import MeanFieldFit, batches_of
from gibbscert.methods.mfvi.keys import WeightedFitting
from gibbscert.methods.mfvi.spec import TrainWeighted
from gibbscert.methods.shared.problem import Problem
from gibbscert.methods.shared.rough_bound import rough_bound
from gibbscert.methods.shared.spec import OnNetwork
from gibbscert.nn.scores import mean_losses
from gibbscert.sampling.mean_field import WeightedKL
from gibbscert.sampling.noise import Noise

TRIAL_SHARE = 0.2  # of the epochs
SHORTEST_TRIAL = 1500  # steps; a shorter fit is far from its optimum however few the rows
TRIAL_DRAWS = 32


class _Weighting:
    """The short trial fit at each KL weight and then the full fit at the best, as one sequence of
    steps that can be resumed."""

    def __init__(
        self, problem: Problem, mfvi: WeightedFitting, trials: list[dict[str, float]]
    ) -> None:
        """Count the steps of all the fits, and start the first that `trials` has no score for."""
        self.problem, self.trials, self.risk = problem, trials, problem.risk()
        self.mfvi = mfvi
        self.weights, self.epochs = mfvi.kl_weights, mfvi.epochs
        self.streams = Streams(problem.job.settings.seed, "mfvi weighted")
        batches = batches_of(problem, mfvi)
        wanted = math.ceil(max(TRIAL_SHARE * self.epochs, SHORTEST_TRIAL / batches))
        self.trial_epochs = min(self.epochs, wanted)
        self.trial_steps = self.trial_epochs * batches
        self.steps = len(self.weights) * self.trial_steps + self.epochs * batches
        self._start_fit()

    @property
    def trying(self) -> bool:
        return len(self.trials) < len(self.weights)

    @property
    def step(self) -> int:
        return len(self.trials) * self.trial_steps + self.fit.step

    def _start_fit(self) -> None:
        """Start the next KL weight's trial, or the full fit once every weight has a score."""
        if self.trying:
            self.weight, epochs = self.weights[len(self.trials)], self.trial_epochs
        else:
            best = min(self.trials, key=lambda trial: trial["score"])
            self.weight, epochs = best["kl_weight"], self.epochs
        objective = WeightedKL(self.weight / len(self.risk))
        self.fit = MeanFieldFit(
            self.problem, self.mfvi, objective, epochs, self.streams.child("fit")
        )

    def _error(self, draw: int) -> float:
        """Return the training error of one network that is drawn from the current fit."""
        fit, risk = self.fit, self.risk
        noise = Noise(self.streams).child("choice", draw).normal((1, len(fit.mean)), fit.mean)
        weights = self.problem.prior.weights(fit.mean + fit.scale * noise)
        logits = self.problem.fitting(lambda: risk.logits(weights))
        return float(mean_losses(logits, risk.y, risk.loss)["zero_one"])

    def advance(self) -> None:
        """Take one step of the current fit. If that ends a trial, score it and start the next
        fit."""
        self.fit.advance()
        if self.trying and self.fit.step == self.fit.steps:
            error = float(np.mean([self._error(draw) for draw in range(TRIAL_DRAWS)]))
            score = np.nan_to_num(rough_bound(error, self.fit.kl, len(self.risk)), nan=2.0)
            self.trials.append({"kl_weight": self.weight, "score": float(score)})
            self._start_fit()

    def snapshot(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return self.fit.state(), {"step": self.fit.step, "trials": self.trials}


@on_device
def run(job: Job[OnNetwork, TrainWeighted.Settings]) -> None:
    """Fit a mean-field posterior briefly at each KL weight, then fully at the weight with the best
    rough bound on the error, and write it to mfvi/weighted/posterior.h5."""
    problem = Problem(job)
    checkpoint = problem.checkpoint()
    saved = problem.restore(checkpoint)
    weighting = _Weighting(problem, job.settings.mfvi, saved.meta["trials"] if saved else [])
    if saved:
        weighting.fit.restore(saved)
    steps = range(weighting.step, weighting.steps)
    problem.run_steps(checkpoint, weighting.snapshot, steps, weighting.advance)
    choice = {"kl_weight": weighting.weight, "trials": weighting.trials}
    weighting.fit.write({"lambda": None, "choice": choice})
    checkpoint.clear()
