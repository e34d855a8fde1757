"""All the claims that one run was asked for. They share δ, so they hold together.

The targets have half of δ, since they decide the rule. The other claims share the rest.
docs/decisions.md has the reasons.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gibbscert.auditing import calibration
from gibbscert.auditing.calibration import Outcome
from gibbscert.auditing.sample import Sample
from gibbscert.auditing.trade_offs import trade_offs
from gibbscert.certificate.claims import Assessment, Claim, is_met, overall, subject_of
from gibbscert.config.guarantees import Asked
from gibbscert.config.requirements import scope_of
from gibbscert.measures.catalogue import (
    MEASURES,
    PLAIN,
    AnsweredError,
    Coverage,
    GroupError,
    PositivePredictiveValue,
    main_measure,
    named,
)
from gibbscert.measures.decisions import Decisions
from gibbscert.measures.measure import (
    ABSTENTION,
    COVERAGE,
    THRESHOLD,
    Basis,
    Correction,
    MeanLimit,
    Measure,
)


class Budget(NamedTuple):
    delta: float
    candidates: int = 1


def claim_of(measure: Measure, limit: MeanLimit, delta: float, nats: float, **about: str) -> Claim:
    """Return the claim that a limit of a measure's mean loss gives. `about` names its class or its
    subgroup, and `nats` is what the limit was corrected for."""
    parameters = {key: getattr(measure, key) for key in measure.parameters}
    fields: Any = {
        "measure": measure.name,
        **about,
        "side": measure.side,
        "value": measure.value_at(limit.upper),
        "bound": limit.inequality,
        "delta": delta,
        "selection_cost": nats,
        "sum": limit.sum,
        "count": limit.rows,
        "set_aside": limit.set_aside,
        **{key: value for key, value in parameters.items() if value is not None},
    }
    claim: Claim = fields
    if limit.derived_from:
        claim["derived_from"] = limit.derived_from
    plain = 1 - limit.upper if measure.side == "at_least" else limit.upper * claim.get("clip", 1)
    if claim["value"] != plain:
        claim["loss_limit"] = limit.upper
    return claim


def hold_together(sample: Sample, asked: Asked) -> bool:
    """Return whether more than a classifier's errors are bounded, so that all claims share δ."""
    return asked.anything or sample.abstains or sample.companions is not None


class _Assessor:
    def __init__(
        self, sample: Sample, asked: Asked, budget: Budget, stored: Sequence[Claim]
    ) -> None:
        self.sample, self.asked, self.budget, self.stored = sample, asked, budget, stored
        self.shares = {subject_of(each): each["delta"] for each in stored}
        scope = scope_of(asked, grouped=sample.companions is not None, abstains=sample.abstains)
        self.scope = replace(scope, classes=sample.classes, rule={**sample.rule})
        self.choices: dict[str, Correction] = {}

    def _about(self, measure: Measure) -> dict[str, str]:
        return {} if measure.label is None else {"class": self.sample.classes[measure.label]}

    def _share(self, subject: Any, usual: float) -> float:
        return self.shares.get(subject_of(subject), usual)

    def _choice(self, measure: Measure) -> Correction:
        """Return what the measure's bound is corrected for. A threshold that one class's scores
        have set is independent of the other rows."""
        if not measure.weight:
            return Correction()
        made = [self.choices[part] for part in measure.moved_by if part in self.choices]
        if measure.unmoved_by_target == self.asked.threshold_target is not None:
            made = []
        nats = math.log(self.budget.candidates) + sum(choice.nats for choice in made)
        return Correction(nats + measure.nats, sum(choice.rows for choice in made))

    def _reached(self, outcome: Outcome, level: float, delta: float) -> Claim:
        measure = outcome.measure
        limit = MeanLimit(
            measure.loss_at(level), outcome.bound, float(outcome.errors), outcome.rows
        )
        nats = math.log(self.budget.candidates)
        claim = claim_of(measure, limit, delta, nats, **self._about(measure))
        if outcome.met:
            return {**claim, "value": level, "target": level}
        return {**claim, "value": None, "target": level, "rows_needed": outcome.rows_needed}

    def _given_abstention(self, level: float, delta: float) -> Claim:
        basis = Basis(Decisions(self.sample.outputs, self.scope.rule))
        [claim] = self.claims(AnsweredError(), basis, delta)
        claim["target"] = level
        if not is_met(claim):
            counts, share = (
                (int(claim["sum"]), max(1, claim["count"])),
                delta / self.budget.candidates,
            )
            claim["rows_needed"] = calibration.rows_to_show(*counts, len(self.sample), level, share)
        return claim

    def targets(self, delta: float) -> Iterator[Claim]:
        """Yield the targets' claims, each with the share `delta`, and fill in the rule."""
        sample, asked, candidates = self.sample, self.asked, self.budget.candidates

        def share_of(measure: str) -> float:
            return math.fsum(each["delta"] for each in overall(self.stored, measure)) or delta

        found = []
        if name := asked.threshold_target:
            rate, level, own = named(name)(), getattr(asked, name), share_of(name) / candidates
            if isinstance(rate, PositivePredictiveValue):
                calibrated = calibration.by_tests(sample, rate, 1 - level, own)
            else:
                calibrated = calibration.by_class_rate(sample, rate, level, own)
            found.append((THRESHOLD, level, calibrated))
        if (level := asked.max_error) and sample.abstains:
            yield self._given_abstention(level, share_of(AnsweredError.name))
        elif level:
            own = share_of(AnsweredError.name) / candidates
            tested = calibration.by_tests(sample, AnsweredError(), level, own)
            found.append((ABSTENTION, level, tested))
        if level := asked.coverage:
            own = share_of(Coverage.name) / candidates
            each = own / len(sample.classes) if asked.per_class else own
            sets = calibration.by_coverage(sample, level, asked.per_class, each)
            found.append((COVERAGE, level, sets))
        for part, level, (rule, choice, outcomes) in found:
            self.scope = replace(self.scope, rule=self.scope.rule | rule)
            self.choices[part] = choice
            share = share_of(outcomes[0].measure.name) / len(outcomes)
            yield from (self._reached(each, level, share) for each in outcomes)

    def measures(self, decisions: Decisions) -> dict[type[Measure], Sequence[Measure]]:
        """Return the measures to state, each with an instance for each of its claims.

        A stored result keeps those that it has, so a measure that is added later leaves it
        verified.
        """
        wanted = set(MEASURES if hold_together(self.sample, self.asked) else PLAIN)
        if self.stored:
            always = {*PLAIN, GroupError, main_measure(self.scope)}
            wanted &= always | {named(each["measure"]) for each in self.stored}
        existing = (each for each in MEASURES if each in wanted and each.exists_in(self.scope))
        found = {each: each.each(self.scope, decisions, self.stored) for each in existing}
        return {measure: instances for measure, instances in found.items() if instances}

    def basis(self) -> Basis:
        """Return the sample's decisions under the rule that the targets have set."""
        sample, rule = self.sample, self.scope.rule
        return Basis(
            Decisions(sample.outputs, rule),
            companions=Decisions(sample.companions, rule) if sample.companions else None,
            group_of=sample.group_of,
            subgroups={column: each.of_row for column, each in sample.subgroups.items()},
        )

    def claims(self, measure: Measure, basis: Basis, delta: float, **about: str) -> list[Claim]:
        """Return the measure's one claim, or none if there is nothing to claim."""
        if not measure.applies(self.scope, basis.decisions):
            return []
        about, choice = self._about(measure) | about, self._choice(measure)
        if basis.among is None or basis.among.any():
            delta = self._share({"measure": measure.name, "side": measure.side, **about}, delta)
        limit = measure.limit(basis, delta, choice)
        return [] if limit is None else [claim_of(measure, limit, delta, choice.nats, **about)]

    def of_subgroups(self, measure: Measure, basis: Basis, delta: float) -> Iterator[Claim]:
        """Yield a claim for each subgroup. Given a column, the rows of each value are independent.
        A subgroup without rows needs no δ."""
        for column, (names, of_row) in self.sample.subgroups.items():
            seen = np.bincount(of_row, minlength=len(names)) > 0
            usual = delta / len(self.sample.subgroups) / max(1, int(seen.sum()))
            for k, name in enumerate(names):
                own = replace(basis, among=of_row == k)
                for claim in self.claims(measure, own, usual, column=column, subgroup=name):
                    yield claim if seen[k] else {**claim, "delta": 0.0}


def assess(
    sample: Sample, asked: Asked, budget: Budget, stored: Sequence[Claim] = ()
) -> Assessment:
    """Return the claims and their rule. If nothing but the error was asked for, it has δ, and the
    classes have another δ.

    `verify` passes the `stored` claims. Their measures, shares of δ and parameters are then used in
    place of today's, and the caller checks that the shares fit into δ.
    """
    assessor = _Assessor(sample, asked, budget, stored)
    aims = [asked.threshold_target, asked.max_error and AnsweredError.name]
    aims = [name for name in (*aims, asked.coverage and Coverage.name) if name]
    rest = budget.delta / 2 if aims else budget.delta
    claims = list(assessor.targets(rest / len(aims))) if aims else []

    basis = replace(assessor.basis(), earlier=claims)
    measures, together = assessor.measures(basis.decisions), hold_together(sample, asked)
    others = [measure for measure in measures if measure.name not in aims]
    weights = [measure.weight for measure in others]
    unit = rest / math.fsum([*weights, 1.0] if sample.subgroups else weights)
    for measure in others:
        share = unit * measure.weight if together or not measure.weight else budget.delta
        for each in measures[measure]:
            claims += assessor.claims(each, basis, share / len(measures[measure]))
    in_subgroups = [each for own in measures.values() for each in own if each.in_subgroups]
    for each in in_subgroups:
        claims += assessor.of_subgroups(each, basis, unit / len(in_subgroups))
    rule = assessor.scope.rule
    return {"statements": claims, "rule": rule, "trade_offs": trade_offs(sample, asked, rule)}
