"""Define the rates of a model that flags a class, refers some rows, or gives sets and intervals."""

from typing import NamedTuple

import numpy as np

from gibbscert.measures.decisions import Decisions, Doubt
from gibbscert.measures.measure import (
    ABSTENTION,
    COVERAGE,
    Measure,
    PerRow,
    Scope,
)


class Tallied(NamedTuple):
    """The rows that a rate is about, and those that speak against it."""

    counts: Doubt
    bad: Doubt


class Rate(Measure):
    """A share of some of the rows, where rounding may change which rows those are."""

    reversible = True

    def tallied(self, decisions: Decisions) -> Tallied:
        raise NotImplementedError

    def per_row(self, decisions: Decisions) -> PerRow:
        """Return a 0-1 loss in which a row counts against the claim if it may, and in its favour
        only if it must."""
        counts, bad = self.tallied(decisions)
        against = ~bad.surely if self.is_reversed else bad.possibly
        return PerRow(against, np.where(against, counts.possibly, counts.surely))


class PositiveRate(Rate):
    """A rate at which a model tells the positive class from the others."""

    sides = ("at_least",)
    needs = "positive"
    planned_by = "binomial"

    @classmethod
    def exists_in(cls, scope: Scope) -> bool:
        return scope.options.get("positive") is not None

    def words(self, scope: Scope) -> str:
        name = super().words(scope)
        refers = scope.abstains or "abstain_below" in scope.rule
        return f"{name} among the rows answered" if refers else name


class Sensitivity(PositiveRate):
    name = "sensitivity"
    title = "sensitivity (recall)"
    counted = "positive rows"
    other_names = ("recall", "tpr")
    unmoved_by_target = "specificity"
    within_class = True
    explanation = "of the rows that are {positive}, the share that is flagged"

    def tallied(self, decisions: Decisions) -> Tallied:
        own = decisions.answered.together_with(Doubt.certain(decisions.is_positive))
        return Tallied(own, decisions.flagged.negated())


class Specificity(PositiveRate):
    name = "specificity"
    other_names = ("tnr",)
    counted = "negative rows"
    unmoved_by_target = "sensitivity"
    within_class = True
    explanation = "of the other rows, the share that is not flagged"

    def tallied(self, decisions: Decisions) -> Tallied:
        others = decisions.answered.together_with(Doubt.certain(~decisions.is_positive))
        return Tallied(others, decisions.flagged)


class PositivePredictiveValue(PositiveRate):
    name = "precision"
    counted = "flagged rows"
    other_names = ("ppv",)
    explanation = "of the rows that are flagged, the share that is {positive}"

    def tallied(self, decisions: Decisions) -> Tallied:
        flagged = decisions.flagged.together_with(decisions.answered)
        return Tallied(flagged, Doubt.certain(~decisions.is_positive))


class NegativePredictiveValue(PositiveRate):
    name = "npv"
    counted = "rows that are not flagged"
    title = "negative predictive value"
    explanation = "of the rows that are not flagged, the share that is not {positive}"

    def tallied(self, decisions: Decisions) -> Tallied:
        cleared = decisions.flagged.negated().together_with(decisions.answered)
        return Tallied(cleared, Doubt.certain(decisions.is_positive))


class OfAbstention(Measure):
    """A measure of a model that refers some rows instead of answering them."""

    needs = "max_error"
    reversible = True
    planned_by = "binomial"

    @classmethod
    def exists_in(cls, scope: Scope) -> bool:
        return bool(scope.options.get("max_error") or scope.abstains)

    def applies(self, scope: Scope, decisions: Decisions) -> bool:
        return scope.abstains or "abstain_below" in scope.rule


class AnsweredError(OfAbstention, Rate):
    name = "answered_error"
    counted = "answered rows"
    title = "error among the rows answered"

    def tallied(self, decisions: Decisions) -> Tallied:
        return Tallied(decisions.answered, Doubt(decisions.surely_wrong, decisions.wrong))


class Referred(OfAbstention):
    name = "referred"
    moved_by = (ABSTENTION,)
    title = "share of rows referred"

    def per_row(self, decisions: Decisions) -> PerRow:
        answered = decisions.answered
        return PerRow(answered.possibly if self.is_reversed else ~answered.surely)


class Coverage(Measure):
    """The share of the rows whose label lies in their prediction set or interval."""

    name = "coverage"
    why_unplanned = (
        "is a target, which wider sets reach whatever the model. Its rows are those for an error "
        "of 0: for a coverage of 0.9, ask for --expect 0 --require 'error<=0.1'"
    )
    sides = ("at_least",)
    needs = "coverage"
    reversible = True
    moved_by = (COVERAGE,)
    explanation = "the share of rows whose label lies in the set or the interval"

    @classmethod
    def exists_in(cls, scope: Scope) -> bool:
        return bool(scope.options.get("coverage"))

    def applies(self, scope: Scope, decisions: Decisions) -> bool:
        return bool(scope.rule.keys() & {"radius", "margin", "set_thresholds"})

    def per_row(self, decisions: Decisions) -> PerRow:
        own = None if self.label is None else decisions.y == self.label
        return PerRow(~decisions.surely_uncovered if self.is_reversed else decisions.uncovered, own)
