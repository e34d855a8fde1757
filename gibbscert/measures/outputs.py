"""Hold a model's outputs on some rows, with how far rounding may move them in another
computation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax

# The codes of predictions and labels that name no class.
NO_PREDICTION = -1  # a tie, an empty cell, or an answer outside the classes
ABSTAINED = -2
UNKNOWN_LABEL = -3  # in a monitored batch, a class that was not certified

TIE = 1e-6  # logits tie within this share of their size, which is 8 float32 spacings
# Of the largest logit. A threshold is a row's own score, so it needs more room than a tie does.
DRIFT = 2e-5
WITH_ENDS = 3  # the logits of a regression's network that has intervals of its own


class Band(NamedTuple):
    """The least and the most that each row's value may be."""

    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class Outputs:
    """The labels and a model's outputs. Each field has a value for each row, or is None if no bound
    needs it."""

    y: np.ndarray
    predicted: np.ndarray | None = None  # a class, where it leads by more than rounding
    otherwise: np.ndarray | None = None  # the same among the classes that are not the positive one
    score: np.ndarray | None = None  # the positive class's score
    confidence: np.ndarray | None = None  # the model's confidence in its prediction
    scores: np.ndarray | None = None  # each class's score, as [rows, classes]
    value: np.ndarray | None = None  # a predicted number
    tolerance: np.ndarray | None = None  # how far that may be from the label
    # How far rounding may move the predicted numbers, or the logits behind the scores.
    rounding: np.ndarray | None = None
    low: np.ndarray | None = None  # the ends of the model's own interval
    high: np.ndarray | None = None
    against: np.ndarray | None = None  # [rows, 2]: the least and the most of another model's error

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: array for name, array in vars(self).items() if array is not None}

    def on(self, rows: np.ndarray | slice) -> "Outputs":
        return Outputs(**{name: array[rows] for name, array in self.arrays().items()})

    def band(self, values: np.ndarray | None) -> Band:
        """Return the least and the most that `values`, one of its fields, may be after rounding. A
        NaN may be anything."""
        assert values is not None
        low = high = values
        if self.rounding is not None and self.value is not None:
            low, high = values - self.rounding, values + self.rounding
        elif self.rounding is not None:
            odds, margin = logit(values), 2 * self.rounding.reshape(-1, *[1] * (values.ndim - 1))
            low, high = expit(odds - margin) * (1 - 1e-15), expit(odds + margin) * (1 + 1e-15)
        if np.isnan(low).any():
            return Band(*(np.where(np.isnan(e), s * np.inf, e) for e, s in ((low, -1), (high, 1))))
        return Band(low, high)


@np.errstate(invalid="ignore")
def sure_predictions(computations: Sequence[np.ndarray]) -> np.ndarray:
    """Return each row's predicted class, or `NO_PREDICTION` unless that class leads by more than
    rounding in every computation of the logits [rows, classes].

    Rounding is taken as `TIE` times the logits' size, plus the most by which the computations of
    the lead differ.
    """
    logits = np.stack(computations).astype(float)
    best = logits[-1].argmax(1)
    is_best = np.arange(logits.shape[-1]) == best[:, None]
    own, rival = logits[:, is_best], np.where(is_best, -np.inf, logits).max(-1)
    leads = own - rival
    size = np.nan_to_num(np.maximum(np.abs(own), np.abs(rival)), posinf=0).max(0)
    rounding = TIE * size + np.nan_to_num(np.ptp(leads, axis=0))
    return np.where(leads.min(0) > rounding, best, NO_PREDICTION)


@np.errstate(invalid="ignore")
def rounding_of(computations: Sequence[np.ndarray]) -> np.ndarray:
    logits = np.nan_to_num(np.stack(computations).astype(float), nan=np.nan, neginf=0)
    return np.asarray(DRIFT * (1 + np.abs(logits).max((0, 2))) + np.ptp(logits, axis=0).max(1))


def of_classifier(computations: Sequence[np.ndarray], y: np.ndarray) -> Outputs:
    return Outputs(y, sure_predictions(computations))


@np.errstate(invalid="ignore")
def with_probabilities(
    outputs: Outputs, computations: Sequence[np.ndarray], positive: int | None
) -> Outputs:
    """Return the outputs with the softmax scores of the last computation of the logits, which is
    the most exact."""
    scores = softmax(computations[-1].astype(float), axis=1)
    known = replace(
        outputs, scores=scores, confidence=scores.max(1), rounding=rounding_of(computations)
    )
    if positive is None:
        return known
    is_positive = np.arange(scores.shape[1]) == positive
    others = [np.where(is_positive, -np.inf, each) for each in computations]
    return replace(known, score=scores[:, positive], otherwise=sure_predictions(others))


def of_regressor(
    computations: Sequence[np.ndarray],
    y: np.ndarray,
    tolerance: np.ndarray | None,
    centre: float = 0.0,
    spread: float = 1.0,
) -> Outputs:
    """Return a network's numbers, in which a logit z stands for centre + spread·z. The last is
    the prediction, and of three the first two are the ends of its interval."""
    numbers = centre + spread * computations[-1].astype(float)
    value = np.ascontiguousarray(numbers[:, -1])
    rounding = spread * rounding_of(computations) + 1e-15 * np.abs(value)
    outputs = Outputs(y, value=value, tolerance=tolerance, rounding=rounding)
    if numbers.shape[1] != WITH_ENDS:
        return outputs
    return replace(outputs, low=numbers[:, 0].copy(), high=numbers[:, 1].copy())
