"""All the statements that one run was asked for. They share δ, so they hold together.

The targets have half of δ, since they decide the rule. The other statements share the rest.
docs/decisions.md has the reasons.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gibbscert.auditing import calibration
from gibbscert.auditing import measures as certified
from gibbscert.auditing.calibration import Choice, Outcome
from gibbscert.auditing.measures import ABSTENTION, COVERAGE, THRESHOLD, CertifiedLoss
from gibbscert.auditing.sample import Sample
from gibbscert.auditing.trade_offs import trade_offs
from gibbscert.bounds.betting import betting_upper
from gibbscert.bounds.binomial import binomial_upper
from gibbscert.certificate.claims import (
    AT_LEAST,
    Assessment,
    Claim,
    Subject,
    is_met,
    overall,
    subject_of,
)
from gibbscert.config.guarantees import Asked
from gibbscert.measures.decisions import Decisions, Rule

CLASSES_WEIGHT = 0.25  # of the classes' errors, which come unasked, beside 1 for any other measure
CLIPS = [2.0**exponent for exponent in range(-64, 64)]
EXACT = 1e-6  # of the labels' range, up to which an error is taken for rounding
_OPPOSITE = {"sensitivity": "specificity", "specificity": "sensitivity"}


class Budget(NamedTuple):
    delta: float
    candidates: int = 1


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


def clipped_error(
    decisions: Decisions, given: float | None, stored: float | None = None
) -> tuple[CertifiedLoss, float]:
    """Return the loss, and the nats that the choice of its clip costs. Unless the user has `given`
    one, any of `CLIPS` is valid, and so is the one that a certificate has `stored`."""
    if given:
        return certified.ClippedError(given), 0.0
    clip = stored if stored and stored in CLIPS else _default_clip(decisions)
    return certified.ClippedError(clip), math.log(len(CLIPS))


def bounded(
    subject: Subject, losses: np.ndarray, delta: float, choice: Choice, clip: float | None = None
) -> Claim:
    """By Clopper and Pearson for truth values, and by betting for any other loss in [0, 1]."""
    aside = min(choice.rows, len(losses))
    kept = np.sort(losses)[aside:] if aside else losses
    if losses.dtype == bool:
        upper = binomial_upper(int(kept.sum()), len(kept), delta * math.exp(-choice.nats))
    else:
        upper = betting_upper(kept, choice.nats - math.log(delta))
    at_least = subject["measure"] in AT_LEAST
    statement: Claim = {
        **subject,
        "side": "at_least" if at_least else "at_most",
        "value": 1 - upper if at_least else upper * (clip or 1),
        "bound": "binomial" if losses.dtype == bool else "betting",
        "delta": delta,
        "selection_cost": choice.nats,
        "sum": float(losses.sum()),
        "count": len(losses),
        "set_aside": aside,
    }
    return {**statement, "clip": clip} if clip else statement


class _Assessor:
    def __init__(
        self, sample: Sample, asked: Asked, budget: Budget, stored: Sequence[Claim]
    ) -> None:
        self.sample, self.asked, self.budget, self.stored = sample, asked, budget, stored
        self.shares = {subject_of(each): each["delta"] for each in stored}
        self.rule: Rule = {**sample.rule}
        self.choices: dict[str, Choice] = {}
        self.clip_cost = 0.0

    def _subject(self, loss: CertifiedLoss) -> Subject:
        if loss.label is None:
            return {"measure": loss.name}
        return {"measure": loss.name, "class": self.sample.classes[loss.label]}

    def _share(self, subject: Subject, usual: float) -> float:
        return self.shares.get(subject_of(subject), usual)

    def _choice(self, loss: CertifiedLoss) -> Choice:
        """A threshold that one class's scores have set is independent of the other rows."""
        made = [self.choices[part] for part in loss.moved_by if part in self.choices]
        if _OPPOSITE.get(loss.name) == self.asked.threshold_target is not None:
            made = []
        nats = math.log(self.budget.candidates) + sum(choice.nats for choice in made)
        return Choice(nats + self.clip_cost * bool(loss.clip), sum(choice.rows for choice in made))

    def _reached(self, outcome: Outcome, level: float, delta: float) -> Claim:
        statement: Claim = {
            **self._subject(outcome.loss),
            "side": "at_least" if outcome.loss.name in AT_LEAST else "at_most",
            "value": level if outcome.met else None,
            "bound": outcome.bound,
            "delta": delta,
            "selection_cost": math.log(self.budget.candidates),
            "sum": float(outcome.errors),
            "count": outcome.rows,
            "set_aside": 0,
            "target": level,
        }
        return statement if outcome.met else {**statement, "rows_needed": outcome.rows_needed}

    def _given_abstention(self, level: float, delta: float) -> Claim:
        loss, rows = certified.AnsweredError(), len(self.sample)
        losses = loss.per_row(Decisions(self.sample.outputs, self.rule)).counted()
        statement = bounded(self._subject(loss), losses, delta, self._choice(loss))
        statement["target"] = level
        if not is_met(statement):
            counts, share = (int(losses.sum()), max(1, len(losses))), delta / self.budget.candidates
            statement["rows_needed"] = calibration.rows_to_show(*counts, rows, level, share)
        return statement

    def targets(self, delta: float) -> Iterator[Claim]:
        """Yield the targets' statements, each with the share `delta`, and fill in the rule."""
        sample, asked, candidates = self.sample, self.asked, self.budget.candidates

        def share_of(measure: str) -> float:
            return math.fsum(each["delta"] for each in overall(self.stored, measure)) or delta

        found = []
        if name := asked.threshold_target:
            [loss], level = [e for e in certified.RATES if e.name == name], getattr(asked, name)
            own = share_of(name) / candidates
            if name == "precision":
                found.append((THRESHOLD, level, calibration.by_tests(sample, loss, 1 - level, own)))
            else:
                found.append(
                    (THRESHOLD, level, calibration.by_class_rate(sample, loss, level, own))
                )
        if (level := asked.max_error) and sample.abstains:
            yield self._given_abstention(level, share_of("answered_error"))
        elif level:
            own = share_of("answered_error") / candidates
            tested = calibration.by_tests(sample, certified.AnsweredError(), level, own)
            found.append((ABSTENTION, level, tested))
        if level := asked.coverage:
            own = share_of("coverage") / candidates
            each = own / len(sample.classes) if asked.per_class else own
            sets = calibration.by_coverage(sample, level, asked.per_class, each)
            found.append((COVERAGE, level, sets))
        for part, level, (rule, choice, outcomes) in found:
            self.rule, self.choices[part] = self.rule | rule, choice
            share = share_of(outcomes[0].loss.name) / len(outcomes)
            yield from (self._reached(each, level, share) for each in outcomes)

    def measures(self) -> list[CertifiedLoss]:
        """All that were asked for, the main one first. The rows play no part in that."""
        asked = self.asked
        losses: list[CertifiedLoss] = []
        if asked.tolerance or not asked.regression:
            losses.append(certified.Error())
        if asked.regression:
            stored = next((each["clip"] for each in self.stored if "clip" in each), None)
            decisions = Decisions(self.sample.outputs)
            clipped, self.clip_cost = clipped_error(decisions, asked.clip, stored)
            losses.append(clipped)
        if asked.positive is not None:
            losses += certified.RATES
        if asked.max_error or self.sample.abstains:
            losses += [certified.AnsweredError(), certified.Referred()]
        return [*losses, *([certified.Uncovered()] if asked.coverage else [])]

    def applies(self, loss: CertifiedLoss) -> bool:
        """It does not if it is about a part of the rule that the rows could not support."""
        sample, rule = self.sample, self.rule
        if loss.name == "coverage":
            return "radius" in rule or "set_thresholds" in rule
        if loss.name in ("answered_error", "referred"):
            return sample.abstains or "abstain_below" in rule
        if loss.name == "error" and "threshold" in rule:
            return len(sample.classes) == 2 or sample.outputs.otherwise is not None
        return "threshold" in rule or sample.outputs.predicted is not None or not sample.classes

    def overall(self, loss: CertifiedLoss, decisions: Decisions, delta: float) -> Claim:
        subject, losses = self._subject(loss), loss.per_row(decisions).counted()
        return bounded(subject, losses, self._share(subject, delta), self._choice(loss), loss.clip)

    def of_groups(self, loss: CertifiedLoss, decisions: Decisions, delta: float) -> Claim:
        """Each group has one loss, the mean over all its rows."""
        sample = self.sample
        assert sample.companions is not None and sample.group_of is not None
        others = loss.per_row(Decisions(sample.companions, self.rule)).values
        sums = loss.per_row(decisions).values + np.bincount(sample.group_of, others, len(sample))
        means = sums / (1 + np.bincount(sample.group_of, minlength=len(sample)))
        subject: Subject = {"measure": "group_error"}
        share = self._share(subject, delta)
        return bounded(subject, means.clip(0.0, 1.0), share, self._choice(loss), loss.clip)

    def of_subgroups(
        self, loss: CertifiedLoss, decisions: Decisions, delta: float
    ) -> Iterator[Claim]:
        """Given a column, the rows of each value are independent. One without rows needs no δ."""
        per_row, choice = loss.per_row(decisions), self._choice(loss)
        for column, (names, of_row) in self.sample.subgroups.items():
            seen = np.bincount(of_row, minlength=len(names)) > 0
            usual = delta / len(self.sample.subgroups) / max(1, int(seen.sum()))
            for k, name in enumerate(names):
                subject: Subject = {"measure": loss.name, "column": column, "subgroup": name}
                share = self._share(subject, usual) if seen[k] else usual
                own = bounded(
                    subject, per_row.among(of_row == k).counted(), share, choice, loss.clip
                )
                yield own if seen[k] else {**own, "delta": 0.0}

    def of_classes(self, decisions: Decisions, delta: float) -> list[Claim]:
        count = len(self.sample.classes)
        each = [
            self.overall(certified.ClassError(k), decisions, delta / count) for k in range(count)
        ]
        return [*each, balanced_of(each)]


def balanced_of(of_classes: Sequence[Claim]) -> Claim:
    """The mean of the classes' bounds. A bound on the mean of their errors would be too small."""
    values = [1.0 if each["value"] is None else each["value"] for each in of_classes]
    rates = [each["sum"] / each["count"] if each["count"] else 1.0 for each in of_classes]
    return {
        "measure": "balanced_error",
        "side": "at_most",
        "value": float(np.mean(values)),
        "bound": "mean_of_classes",
        "delta": 0.0,
        "selection_cost": 0.0,
        "sum": math.fsum(rates),
        "count": len(rates),
        "set_aside": 0,
    }


def hold_together(sample: Sample, asked: Asked) -> bool:
    return asked.anything or sample.abstains or sample.companions is not None


def assess(
    sample: Sample, asked: Asked, budget: Budget, stored: Sequence[Claim] = ()
) -> Assessment:
    """Return the statements and their rule. If nothing but the error was asked for, it has δ, and
    the classes have another δ.

    `verify` passes the `stored` statements. Their measures, shares of δ and clip are then used in
    place of today's, and the caller checks that the shares fit into δ.
    """
    assessor = _Assessor(sample, asked, budget, stored)
    aims = [asked.threshold_target, asked.max_error and "answered_error"]
    aims = [name for name in (*aims, asked.coverage and "coverage") if name]
    rest = budget.delta / 2 if aims else budget.delta
    statements = list(assessor.targets(rest / len(aims))) if aims else []

    measures, decisions = assessor.measures(), Decisions(sample.outputs, assessor.rule)
    if stored:
        known = {measures[0].name, *(each["measure"] for each in stored)}
        measures = [loss for loss in measures if loss.name in known]
    others = [loss for loss in measures if loss.name not in aims]
    by_class = len(sample.classes) > 2 or (sample.classes and asked.positive is None)
    grouped = sample.companions is not None
    weights = [len(others), CLASSES_WEIGHT * bool(by_class), grouped, bool(sample.subgroups)]
    share = rest / math.fsum(weights)
    for_classes = share * CLASSES_WEIGHT
    if not hold_together(sample, asked):
        share = for_classes = budget.delta
    applies = assessor.applies
    statements += [assessor.overall(loss, decisions, share) for loss in filter(applies, others)]
    if grouped and applies(measures[0]):
        statements.append(assessor.of_groups(measures[0], decisions, share))
    if by_class and applies(measures[0]):
        statements += assessor.of_classes(decisions, for_classes)
    for loss in filter(applies, measures):
        statements += assessor.of_subgroups(loss, decisions, share / len(measures))
    curves = trade_offs(sample, asked, assessor.rule)
    return {"statements": statements, "rule": assessor.rule, "trade_offs": curves}
