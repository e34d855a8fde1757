"""Apply a decision rule to a model's outputs. Where rounding could change an answer, the worse one
counts."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from typing_extensions import TypedDict

from gibbscert.measures.digits import margin, widened
from gibbscert.measures.outputs import ABSTAINED, NO_PREDICTION, UNKNOWN_LABEL, Band, Outputs
from gibbscert.measures.totals import ERROR, Totals, class_error


class Rule(TypedDict, total=False):
    """How a model's scores become its answer."""

    positive: int  # the index of the positive class
    threshold: float  # the answer is positive exactly where that class's score is at least this
    exact_ties: bool  # a score that equals the threshold is exact, as a tree's may be
    abstain_below: float  # the model abstains where its highest score is below this
    # A class is in the set where its score is at least its entry here, or always if that is None.
    set_thresholds: list[float | None]
    radius: float  # half the width of the interval about a predicted number
    margin: float  # how far each end of the model's own interval moves outwards
    digits: int  # its thresholds hold for scores that are rounded to this many significant digits


class Doubt(NamedTuple):
    """For each row, whether something holds however it is rounded, and whether it may hold."""

    surely: np.ndarray
    possibly: np.ndarray

    @classmethod
    def at_least(cls, band: Band, threshold: float | np.ndarray) -> "Doubt":
        return cls(band.low >= threshold, band.high >= threshold)

    @classmethod
    def equal(cls, predicted: np.ndarray | None, label: int) -> "Doubt":
        """Return whether each prediction is this class. A missing one may be any."""
        surely = np.asarray(predicted == label)
        return cls(surely, surely | (predicted == NO_PREDICTION))

    @classmethod
    def certain(cls, holds: np.ndarray) -> "Doubt":
        return cls(holds, holds)

    def negated(self) -> "Doubt":
        return Doubt(~self.possibly, ~self.surely)

    def together_with(self, other: "Doubt") -> "Doubt":
        return Doubt(self.surely & other.surely, self.possibly & other.possibly)


@dataclass(frozen=True)
class Decisions:
    """The answers that a model's outputs give under a rule, and which of them are wrong."""

    outputs: Outputs
    rule: Rule = field(default_factory=Rule)

    @property
    def y(self) -> np.ndarray:
        return self.outputs.y

    def band(self, scores: np.ndarray | None) -> Band:
        """Return the least and the most that each score may be where the rule is used."""
        band = self.outputs.band(scores)
        if scores is None or "digits" not in self.rule:
            return band
        room = margin(scores, self.rule["digits"])
        return Band(band.low - room, band.high + room)

    @cached_property
    def is_positive(self) -> np.ndarray:
        return np.asarray(self.y == self.rule["positive"])

    @np.errstate(over="ignore")
    def _on_threshold(self) -> np.ndarray:
        """Return whether each score is the threshold, or its float32 if that is no smaller."""
        score, threshold = self.outputs.score, self.rule["threshold"]
        single = max(threshold, float(np.float32(threshold)))
        return np.asarray((score == threshold) | (score == single))

    @cached_property
    def flagged(self) -> Doubt:
        """Whether each row's answer is the positive class."""
        outputs = self.outputs
        if "threshold" in self.rule:
            flagged = Doubt.at_least(self.band(outputs.score), self.rule["threshold"])
            if not self.rule.get("exact_ties"):
                return flagged
            tied = self._on_threshold()
            return Doubt(flagged.surely | tied, flagged.possibly | tied)
        return Doubt.equal(outputs.predicted, self.rule["positive"])

    def predicted_as(self, label: int) -> Doubt:
        """Return whether the answer is this class, had no rule abstained."""
        if label == self.rule.get("positive"):
            return self.flagged
        if "threshold" not in self.rule:
            return Doubt.equal(self.outputs.predicted, label)
        cleared, otherwise = self.flagged.negated(), self.outputs.otherwise
        return (
            cleared if otherwise is None else cleared.together_with(Doubt.equal(otherwise, label))
        )

    @cached_property
    def answered(self) -> Doubt:
        """Whether the model answers each row, and does not abstain on it."""
        outputs = self.outputs
        if "abstain_below" in self.rule:
            return Doubt.at_least(self.band(outputs.confidence), self.rule["abstain_below"])
        given = np.broadcast_to(outputs.predicted != ABSTAINED, self.y.shape)
        return Doubt(given, given)

    @cached_property
    def distance(self) -> np.ndarray:
        """The most that each predicted number may be from its label, however it is rounded."""
        low, high = self.outputs.band(self.outputs.value)
        return np.asarray(np.maximum(self.y - low, high - self.y))

    @cached_property
    def wrong(self) -> np.ndarray:
        """The mask of the rows that may be wrong, had the model not abstained on any. A threshold
        among more than two classes needs the outputs' `otherwise`."""
        outputs = self.outputs
        if outputs.value is not None:
            assert outputs.tolerance is not None
            return np.asarray(self.distance > outputs.tolerance)
        if "threshold" not in self.rule:
            return np.asarray(outputs.predicted != self.y)
        wrong = np.where(self.is_positive, ~self.flagged.surely, self.flagged.possibly)
        if outputs.otherwise is not None:
            wrong |= ~self.is_positive & (outputs.otherwise != self.y)
        return np.asarray(wrong | (self.y == UNKNOWN_LABEL))

    @cached_property
    def least_distance(self) -> np.ndarray:
        """Return the least that `distance` may be, however the prediction is rounded."""
        low, high = self.outputs.band(self.outputs.value)
        return np.asarray(np.maximum(low - self.y, self.y - high).clip(0))

    def surely_beyond(self, distance: np.ndarray, allowed: float | np.ndarray) -> np.ndarray:
        """Return whether each distance from a label exceeds `allowed` by more than rounding. In
        binary arithmetic, 1.3 is a little further than 0.3 from 1."""
        return np.asarray(distance > allowed + 1e-15 * (np.abs(self.y) + np.abs(allowed)))

    @cached_property
    def surely_wrong(self) -> np.ndarray:
        """Return which rows are `wrong` however their ties fall."""
        outputs = self.outputs
        if outputs.value is not None:
            assert outputs.tolerance is not None
            return self.surely_beyond(self.least_distance, outputs.tolerance)
        if "threshold" not in self.rule:
            return np.asarray(self.wrong & (outputs.predicted != NO_PREDICTION))
        wrong = np.where(self.is_positive, ~self.flagged.possibly, self.flagged.surely)
        if outputs.otherwise is not None:
            mistaken = (outputs.otherwise != self.y) & (outputs.otherwise != NO_PREDICTION)
            wrong |= ~self.is_positive & mistaken
        return np.asarray(wrong)

    @cached_property
    def excess(self) -> np.ndarray:
        """Return the margin that each row's own interval needs to hold its label, with room for
        the rounding of its sum with an end. It is negative inside, and infinite without an end."""
        outputs, y = self.outputs, self.y
        ends = outputs.band(outputs.low).high, outputs.band(outputs.high).low
        below, above = (1e-15 * (np.abs(y) + np.abs(np.where(np.isinf(e), 0, e))) for e in ends)
        return np.asarray(np.maximum(ends[0] - y + below, y - ends[1] + above))

    @cached_property
    def in_set(self) -> Doubt:
        """Whether each class is in each row's prediction set, as [rows, classes]."""
        thresholds = [-np.inf if each is None else each for each in self.rule["set_thresholds"]]
        return Doubt.at_least(self.band(self.outputs.scores), np.array(thresholds))

    @cached_property
    def uncovered(self) -> np.ndarray:
        """The mask of the rows whose label may be outside their set or interval."""
        if "radius" in self.rule:
            return np.asarray(self.distance > self.rule["radius"])
        if "margin" in self.rule:
            return np.asarray(self.excess > self.rule["margin"])
        known = self.y != UNKNOWN_LABEL
        return np.asarray(~(known & self.in_set.surely[np.arange(len(known)), self.y.clip(0)]))

    @cached_property
    def surely_uncovered(self) -> np.ndarray:
        """Return which rows are `uncovered` however their numbers are rounded. That includes the
        wider radius that a report prints, and an interval stretched to hold its prediction."""
        outputs, y = self.outputs, self.y
        if "radius" in self.rule:
            return self.surely_beyond(self.least_distance, widened(self.rule["radius"]))
        if "margin" in self.rule:
            low, high = outputs.band(outputs.low).low, outputs.band(outputs.high).high
            room = widened(self.rule["margin"])
            below, above = self.surely_beyond(low - y, room), self.surely_beyond(y - high, room)
            if outputs.value is None:
                return np.asarray(below | above)
            least, most = outputs.band(outputs.value)
            return np.asarray((below & (y < least)) | (above & (y > most)))
        return np.asarray(
            (y == UNKNOWN_LABEL) | ~self.in_set.possibly[np.arange(len(y)), y.clip(0)]
        )


def error_totals(decisions: Decisions, classes: int) -> Totals:
    """Return the errors overall and in each class, which is all that the bounds of a plain
    classifier need."""
    wrong = {ERROR: decisions.wrong}
    wrong |= {class_error(k): decisions.wrong[decisions.y == k] for k in range(classes)}
    return {name: {"sum": float(each.sum()), "count": len(each)} for name, each in wrong.items()}
