"""Simulated models whose true rates are known, for the benchmarks of the guarantees."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtr, softmax


@dataclass(frozen=True)
class Screening:
    """A normal measurement that is higher by `gap` in the positive class. The score is the true
    probability."""

    prevalence: float = 0.2
    gap: float = 2.0

    def draw(self, generator: np.random.Generator, rows: int) -> tuple[np.ndarray, np.ndarray]:
        y = (generator.random(rows) < self.prevalence).astype(int)
        x = generator.standard_normal(rows) + self.gap * y
        return y, expit(self.gap * (x - self.gap / 2) + logit(self.prevalence))

    def _passing(self, threshold: float) -> tuple[float, float]:
        """The shares of the positive and of the other rows."""
        odds = logit(min(max(threshold, 0.0), 1.0)) - logit(self.prevalence)
        x = odds / self.gap + self.gap / 2
        return float(ndtr(self.gap - x)), float(ndtr(-x))

    def _joint(self, threshold: float) -> np.ndarray:
        """[truth, flagged]"""
        (found, false), p = self._passing(threshold), self.prevalence
        return np.array([[(1 - p) * (1 - false), (1 - p) * false], [p * (1 - found), p * found]])

    def flagging(self, threshold: float) -> dict[str, float]:
        return _rates(self._joint(threshold))

    def abstaining(self, below: float) -> dict[str, float]:
        below = max(0.5, below)
        answered = np.stack([self._joint(1 - below)[:, 0], self._joint(below)[:, 1]], 1)
        rates = _rates(answered / answered.sum())
        own = {"answered_error": rates["error"], "referred": 1 - answered.sum()}
        return {**rates, **own, "error": self.flagging(0.5)["error"]}


def _rates(joint: np.ndarray) -> dict[str, float]:
    by_truth, by_answer = (
        joint.diagonal() / joint.sum(1),
        joint.diagonal() / joint.sum(0).clip(1e-300),
    )
    names = ("specificity", "sensitivity", "npv", "precision")
    return {"error": 1 - joint.trace(), **dict(zip(names, [*by_truth, *by_answer], strict=True))}


class ManyClasses:
    """One of 2,000 kinds of row, each with its own true probabilities of five classes."""

    def __init__(self) -> None:
        logits = 2 * np.random.default_rng(0).standard_normal((2000, 5)) + np.linspace(0, 1.5, 5)
        self.scores = softmax(logits, axis=1)

    def draw(self, generator: np.random.Generator, rows: int) -> tuple[np.ndarray, np.ndarray]:
        scores = self.scores[generator.integers(len(self.scores), size=rows)]
        return (generator.random((rows, 1)) > scores.cumsum(1)[:, :-1]).sum(1), scores

    def coverage(self, thresholds: np.ndarray) -> tuple[float, np.ndarray]:
        """Overall, and in each class."""
        covered = self.scores * (self.scores >= thresholds)
        return float(covered.sum(1).mean()), covered.sum(0) / self.scores.sum(0)

    def set_size(self, thresholds: np.ndarray) -> float:
        return float((self.scores >= thresholds).sum(1).mean())

    def class_errors(self) -> np.ndarray:
        right = self.scores * (self.scores == self.scores.max(1, keepdims=True))
        return np.asarray(1 - right.sum(0) / self.scores.sum(0))
