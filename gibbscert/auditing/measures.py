"""The losses that certificates are about. They are apart from the loss that a network trains on.

A certified loss gives each row a value in [0, 1], and says which rows count. Its `name` is that of
the measure that it bounds, and `moved_by` lists the parts of a rule that can change it.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from gibbscert.measures.decisions import Decisions, Doubt

THRESHOLD, ABSTENTION, COVERAGE = "threshold", "abstention", "coverage"


class PerRow(NamedTuple):
    values: np.ndarray  # truth values for a 0-1 loss
    counts: np.ndarray | None = None  # a mask, unless every row counts

    def among(self, rows: np.ndarray) -> "PerRow":
        return PerRow(self.values, rows if self.counts is None else self.counts & rows)

    def counted(self) -> np.ndarray:
        return self.values if self.counts is None else self.values[self.counts]


def _where(counts: Doubt, bad: np.ndarray) -> PerRow:
    """A bad row counts if it may, and a good one only if it must."""
    return PerRow(bad, np.where(bad, counts.possibly, counts.surely))


class CertifiedLoss:
    name: ClassVar[str]
    moved_by: ClassVar[tuple[str, ...]] = (THRESHOLD, ABSTENTION)
    label: int | None = None  # if it is about one class
    clip: float | None = None  # what the value 1 stands for, if it is no share of the rows

    def per_row(self, decisions: Decisions) -> PerRow:
        raise NotImplementedError


class Error(CertifiedLoss):
    """A row that nearly ties is an error, and so is a number that is off by its tolerance."""

    name, moved_by = "error", (THRESHOLD,)

    def per_row(self, decisions: Decisions) -> PerRow:
        return PerRow(decisions.wrong)


@dataclass(frozen=True)
class ClassError(CertifiedLoss):
    name, moved_by = "class_error", (THRESHOLD,)
    label: int

    def per_row(self, decisions: Decisions) -> PerRow:
        return PerRow(decisions.wrong, decisions.y == self.label)


class Missed(CertifiedLoss):
    name = "sensitivity"

    def per_row(self, decisions: Decisions) -> PerRow:
        return _where(decisions.answered, ~decisions.flagged.surely).among(decisions.is_positive)


class FalseAlarm(CertifiedLoss):
    name = "specificity"

    def per_row(self, decisions: Decisions) -> PerRow:
        return _where(decisions.answered, decisions.flagged.possibly).among(~decisions.is_positive)


class FalseDiscovery(CertifiedLoss):
    name = "precision"

    def per_row(self, decisions: Decisions) -> PerRow:
        return _where(decisions.flagged.together_with(decisions.answered), ~decisions.is_positive)


class FalseOmission(CertifiedLoss):
    name = "npv"

    def per_row(self, decisions: Decisions) -> PerRow:
        cleared = decisions.flagged.negated().together_with(decisions.answered)
        return _where(cleared, decisions.is_positive)


class AnsweredError(CertifiedLoss):
    name = "answered_error"

    def per_row(self, decisions: Decisions) -> PerRow:
        return _where(decisions.answered, decisions.wrong)


class Referred(CertifiedLoss):
    name, moved_by = "referred", (ABSTENTION,)

    def per_row(self, decisions: Decisions) -> PerRow:
        return PerRow(~decisions.answered.surely)


@dataclass(frozen=True)
class Uncovered(CertifiedLoss):
    name, moved_by = "coverage", (COVERAGE,)
    label: int | None = None

    def per_row(self, decisions: Decisions) -> PerRow:
        own = None if self.label is None else decisions.y == self.label
        return PerRow(decisions.uncovered, own)


@dataclass(frozen=True)
class ClippedError(CertifiedLoss):
    name, moved_by = "mean_error", ()
    clip: float

    def per_row(self, decisions: Decisions) -> PerRow:
        return PerRow(np.minimum(decisions.distance, self.clip) / self.clip)


RATES = (Missed(), FalseAlarm(), FalseDiscovery(), FalseOmission())
