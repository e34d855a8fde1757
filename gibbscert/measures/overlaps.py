"""Define the F1 scores.

Each is 2J/(1 + J), where J is the share of the true positives among the rows that are of a class or
are predicted to be. J is a rate, so Clopper and Pearson's bound applies to it.
"""

import math
from collections.abc import Sequence
from typing import ClassVar, Self

from gibbscert.measures.decisions import Decisions, Doubt
from gibbscert.measures.errors import Error
from gibbscert.measures.measure import Basis, Correction, MeanLimit, Measure, Scope, Stored
from gibbscert.measures.rates import PositiveRate, Tallied


class F1(PositiveRate):
    """The F1 score of the positive class, bounded through the rate J."""

    name = "f1"
    other_names: ClassVar[tuple[str, ...]] = ("f1_score",)
    usual = False
    title = "F1 score"
    explanation = "the harmonic mean of the precision and the sensitivity for {positive}"
    counts_rows = False
    counted = "rows that are positive or flagged"

    def tallied(self, decisions: Decisions) -> Tallied:
        """Return the rows that are of the class or are predicted to be. All of them but the true
        positives count against the rate J."""
        label = decisions.rule["positive"] if self.label is None else self.label
        own, predicted = decisions.y == label, decisions.predicted_as(label)
        either = Doubt(own | predicted.surely, own | predicted.possibly)
        found = predicted.together_with(Doubt.certain(own))
        return Tallied(either.together_with(decisions.answered), found.negated())

    def value_at(self, loss: float) -> float:
        overlap = super().value_at(loss)
        return 2 * overlap / (1 + overlap)

    def loss_at(self, value: float) -> float:
        return super().loss_at(value / (2 - value))


class ClassF1(F1):
    name = "class_f1"
    other_names = ()
    needs = "classes"
    counted = "rows that have a class or are given it, for each class"
    explanation = "the harmonic mean of the class's precision and sensitivity"

    @classmethod
    def exists_in(cls, scope: Scope) -> bool:
        return Measure.exists_in(scope)

    @classmethod
    def each(cls, scope: Scope, decisions: Decisions, stored: Sequence[Stored]) -> Sequence[Self]:
        return [cls(label=k) for k in range(len(scope.classes))]

    def applies(self, scope: Scope, decisions: Decisions) -> bool:
        return Error().applies(scope, decisions)


class MacroF1(Measure):
    """The mean of the classes' F1 scores, which is bounded by the mean of their bounds. A class
    that no row has, or is predicted to have, adds the worst score."""

    name = "macro_f1"
    other_names = ("f1_macro",)
    sides = ("at_least",)
    reversible = True
    usual = False
    follows_from = ClassF1.name
    weight = 0.0
    why_unplanned = "depends on each class's score and share of the rows. Plan for class_f1"
    title = "macro F1 score"
    explanation = "the mean of the classes' F1 scores"

    def limit(self, basis: Basis, delta: float, choice: Correction) -> MeanLimit | None:
        """Return the mean of the classes' bounds as a limit, or None if those are not stated."""
        if not (classes := basis.stated(ClassF1.name, self.side)):
            return None
        source = ClassF1(chosen_side=self.side)
        seen = math.fsum(self.loss_at(source.observed(each) or 0.0) for each in classes)
        upper = self.loss_at(math.fsum(each["value"] for each in classes) / len(classes))
        return MeanLimit(upper, "mean_of_classes", seen, len(classes), derived_from=source.name)

    def words(self, scope: Scope) -> str:
        return f"macro {ClassF1().words(scope)}"

    @classmethod
    def watched_as(cls) -> str:
        """Return the classes' scores, since their mean is not a mean over rows."""
        return ClassF1.name
