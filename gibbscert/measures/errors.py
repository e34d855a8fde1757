"""Define the measures of how often, or by how much, a model is wrong."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

import numpy as np

from gibbscert.base.errors import GibbscertError
from gibbscert.measures.decisions import Decisions
from gibbscert.measures.measure import (
    THRESHOLD,
    Basis,
    Correction,
    MeanLimit,
    Measure,
    PerRow,
    Scope,
    Stored,
    limit_of_mean,
    opposite,
)

CLIPS = [2.0**exponent for exponent in range(-64, 64)]
EXACT = 1e-6  # an error below this share of the labels' range is taken for rounding


def _in_full(number: float | str) -> str:
    return number if isinstance(number, str) else f"{Decimal(repr(number)).normalize():,f}"


class Error(Measure):
    """The share of the rows that the model gets wrong. A near tie counts as an error, and so does a
    predicted number that is off by more than its tolerance."""

    name = "error"
    planned_by = "binomial"
    needs = "classes, or a tolerance"
    reversible = True
    moved_by = (THRESHOLD,)

    @classmethod
    def exists_in(cls, scope: Scope) -> bool:
        return bool(scope.options.get("tolerance") or scope.has_classes)

    def applies(self, scope: Scope, decisions: Decisions) -> bool:
        if "threshold" in scope.rule:
            return len(scope.classes) == 2 or decisions.outputs.otherwise is not None
        return super().applies(scope, decisions)

    def per_row(self, decisions: Decisions) -> PerRow:
        return PerRow(~decisions.surely_wrong if self.is_reversed else decisions.wrong)

    def words(self, scope: Scope) -> str:
        if tolerance := scope.options.get("tolerance"):
            return f"share of rows off by more than {_in_full(tolerance)}"
        if "abstain_below" in scope.rule:
            return "error, had it answered every row"
        return "error, counting a referral as one" if scope.abstains else "true error"


class Accuracy(Error):
    """The share of the rows that the model gets right. Beside the error, its bound is 1 minus the
    error's, and takes no share of δ."""

    name = "accuracy"
    sides = ("at_least",)
    usual = False
    complement_of = Error.name

    def limit(self, basis: Basis, delta: float, choice: Correction) -> MeanLimit | None:
        """Return the error's limit, if that is stated."""
        if not (stated := basis.stated(Error.name, opposite(self.side))):
            return super().limit(basis, delta, choice)
        [error] = stated
        upper = Error(chosen_side=error["side"]).loss_at(error["value"])
        counts = error["sum"], error["count"], error["set_aside"]
        return MeanLimit(upper, "complement", *counts, derived_from=Error.name)

    def words(self, scope: Scope) -> str:
        if tolerance := scope.options.get("tolerance"):
            return f"share of rows within {_in_full(tolerance)}"
        if "abstain_below" in scope.rule:
            return "accuracy, had it answered every row"
        return "accuracy, counting a referral as wrong" if scope.abstains else "accuracy"


def _default_clip(decisions: Decisions) -> float:
    """Return the least power of two that 99 in 100 of the errors stay within, and that leaves 9
    tenths of their sum. If all predictions are exact, it covers the labels instead."""
    errors, y = decisions.distance[np.isfinite(decisions.distance)], decisions.y
    scale = float(np.ptp(y) or np.abs(y).max() or 1.0)
    if errors.max(initial=0.0) <= EXACT * scale:
        errors = np.array([scale])
    usual, kept = np.quantile(errors, 0.99, method="higher"), 0.9 * errors.sum()
    wide = (clip for clip in CLIPS if clip >= usual and np.minimum(errors, clip).sum() >= kept)
    return next(wide, CLIPS[-1])


@dataclass(frozen=True, kw_only=True)
class MeanError(Measure):
    """The mean distance of a predicted number from its label, with each distance clipped at
    `clip`."""

    name = "mean_error"
    planned_by = "betting"
    needs = "regression"
    reversible = True
    moved_by = ()
    parameters = ("clip",)
    explanation = "a larger error counts as the clip, so this does not bound the plain mean error"

    clip: float

    @classmethod
    def exists_in(cls, scope: Scope) -> bool:
        return bool(scope.options.get("regression")) and not scope.intervals_alone

    @classmethod
    def each(cls, scope: Scope, decisions: Decisions, stored: Sequence[Stored]) -> Sequence[Self]:
        """Return the measure at the user's clip, or else at one of `CLIPS` and corrected for that
        choice."""
        if scope.intervals_alone:
            return []
        if given := scope.options.get("clip"):
            return [cls(clip=given)]
        before = next((each["clip"] for each in stored if "clip" in each), None)
        clip = before if before and before in CLIPS else _default_clip(decisions)
        return [cls(clip=clip, nats=math.log(len(CLIPS)))]

    def per_row(self, decisions: Decisions) -> PerRow:
        if self.is_reversed:
            return PerRow(1 - np.minimum(decisions.least_distance, self.clip) / self.clip)
        return PerRow(np.minimum(decisions.distance, self.clip) / self.clip)

    def value_at(self, loss: float) -> float:
        return super().value_at(loss) * self.clip

    def loss_at(self, value: float) -> float:
        return super().loss_at(value / self.clip)

    @property
    def is_share(self) -> bool:
        return False

    def words(self, scope: Scope) -> str:
        return f"mean error (clipped at {_in_full(self.clip)})"

    @classmethod
    def check_limit(cls, name: str, limit: float, in_percent: bool, scope: Scope) -> None:
        if in_percent:
            raise GibbscertError(f"require: {name} is in the label's units, and not in percent.")
        if limit < 0:
            raise GibbscertError(f"require: {name} cannot be negative.")
        if not (scope.options.get("clip") or 0) > limit:
            raise GibbscertError(
                f"require: {name} counts no error for more than the clip, so a limit of {limit:g} "
                f"needs a clip above {limit:g}.\n"
                "Give the largest error that matters to you as --clip (clip=)."
            )


def main_measure(scope: Scope) -> type[Measure]:
    """Return the measure that a run leads with."""
    return Error if Error.exists_in(scope) else MeanError


@dataclass(frozen=True, kw_only=True)
class GroupError(Measure):
    """The run's main measure, where each group has one loss: the mean over all its rows."""

    name = "group_error"
    planned_by = "betting"
    counted = "groups"
    needs = "group"
    in_subgroups = False
    moved_by = (THRESHOLD,)
    parameters = ("clip",)
    title = "mean error per group"
    explanation = "each group counts the same, by the mean over all its rows"

    clip: float | None = None  # if the main measure is the mean error

    @property
    def _main(self) -> Measure:
        return MeanError(clip=self.clip) if self.clip else Error()

    @classmethod
    def exists_in(cls, scope: Scope) -> bool:
        return scope.grouped and main_measure(scope).exists_in(scope)

    @classmethod
    def each(cls, scope: Scope, decisions: Decisions, stored: Sequence[Stored]) -> Sequence[Self]:
        if Error.exists_in(scope):
            return [cls()]
        return [cls(clip=e.clip, nats=e.nats) for e in MeanError.each(scope, decisions, stored)]

    def applies(self, scope: Scope, decisions: Decisions) -> bool:
        return self._main.applies(scope, decisions)

    def per_row(self, decisions: Decisions) -> PerRow:
        """Return the rows' own losses. That of a group's random row has the mean that is bounded,
        so a monitor can follow it."""
        return self._main.per_row(decisions)

    def limit(self, basis: Basis, delta: float, choice: Correction) -> MeanLimit:
        """Return a limit of the mean over groups, where a group's loss is the mean over its
        rows."""
        assert basis.companions is not None and basis.group_of is not None
        first, others = basis.losses(self), self.per_row(basis.companions).values
        sums = first + np.bincount(basis.group_of, others, len(first))
        means = sums / (1 + np.bincount(basis.group_of, minlength=len(first)))
        return limit_of_mean(means.clip(0.0, 1.0), delta, choice)

    def value_at(self, loss: float) -> float:
        return self._main.value_at(loss)

    def loss_at(self, value: float) -> float:
        return self._main.loss_at(value)

    @property
    def is_share(self) -> bool:
        return self._main.is_share

    def words(self, scope: Scope) -> str:
        if self.clip:
            return f"{self.title} (clipped at {_in_full(self.clip)})"
        if scope.options.get("tolerance"):
            return f"{self._main.words(scope)}, per group"
        return super().words(scope)

    @classmethod
    def check_limit(cls, name: str, limit: float, in_percent: bool, scope: Scope) -> None:
        main_measure(scope).check_limit(name, limit, in_percent, scope)


class ClassError(Measure):
    """The error among the rows whose label is one class."""

    name = "class_error"
    planned_by = "binomial"
    counted = "rows of each class"
    weight = 0.25  # small, since it is stated without being asked for
    in_subgroups = False
    moved_by = (THRESHOLD,)
    within_class = True
    title = "error"

    @classmethod
    def is_usual_in(cls, scope: Scope) -> bool:
        """Return False where the sensitivity and the specificity say the same."""
        repeats = len(scope.classes) <= 2 and scope.options.get("positive") is not None
        return super().is_usual_in(scope) and not repeats

    @classmethod
    def each(cls, scope: Scope, decisions: Decisions, stored: Sequence[Stored]) -> Sequence[Self]:
        return [cls(label=k) for k in range(len(scope.classes))]

    def applies(self, scope: Scope, decisions: Decisions) -> bool:
        return Error().applies(scope, decisions)

    def per_row(self, decisions: Decisions) -> PerRow:
        return PerRow(decisions.wrong, decisions.y == self.label)


class BalancedError(Measure):
    """The mean of the classes' errors, which is bounded by the mean of their bounds. A binomial
    bound on the mean of their observed errors would be too small."""

    name = "balanced_error"
    why_unplanned = "depends on each class's error and share of the rows. Plan for class_error"
    other_names = ("balanced",)
    follows_from = ClassError.name
    weight = 0.0
    in_subgroups = False
    title = "balanced error (the mean over the classes)"

    @classmethod
    def is_usual_in(cls, scope: Scope) -> bool:
        return ClassError.is_usual_in(scope)

    def limit(self, basis: Basis, delta: float, choice: Correction) -> MeanLimit | None:
        if not (classes := [each for each in basis.earlier if each["measure"] == ClassError.name]):
            return None
        return self.mean_of(classes)

    @staticmethod
    def mean_of(classes: Sequence[Stored]) -> MeanLimit:
        """Return the limit that the claims about the classes' errors give."""
        values = [each["value"] for each in classes]
        rates = [each["sum"] / each["count"] if each["count"] else 1.0 for each in classes]
        mean, source = float(np.mean(values)), ClassError.name
        return MeanLimit(mean, "mean_of_classes", math.fsum(rates), len(rates), derived_from=source)

    @classmethod
    def watched_as(cls) -> str:
        """Return the classes' errors, since their mean is not a mean over rows."""
        return ClassError.name
