"""Make all the claims that one run was asked for. They share δ (a union bound), so they hold
together.

The targets have nine tenths of δ, since they decide the rule. The other claims share the rest.
docs/theory/measures.md has the reasons.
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
from gibbscert.base.errors import GibbscertError
from gibbscert.certificate.claims import Assessment, Claim, is_met, overall, subject_of
from gibbscert.config.guarantees import Asked
from gibbscert.config.requirements import scope_of
from gibbscert.config.selection import Wanted, selection
from gibbscert.measures.catalogue import MEASURES, PLAIN, measure_in, named
from gibbscert.measures.decisions import Decisions
from gibbscert.measures.errors import GroupError, main_measure
from gibbscert.measures.gaps import SubgroupGap
from gibbscert.measures.measure import (
    ABSTENTION,
    COVERAGE,
    THRESHOLD,
    Basis,
    Correction,
    MeanLimit,
    Measure,
    opposite,
)
from gibbscert.measures.rates import AnsweredError, Coverage, PositivePredictiveValue

TARGETS_SHARE = 0.9  # the targets' share of δ, when other measures are stated too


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
    plain = (1 - limit.upper if measure.side == "at_least" else limit.upper) * claim.get("clip", 1)
    if claim["value"] != plain:
        claim["loss_limit"] = limit.upper
    return claim


def hold_together(sample: Sample, asked: Asked) -> bool:
    """Return whether more than a classifier's errors are bounded, so that all claims share δ."""
    return asked.anything or sample.abstains or sample.companions is not None


class _Assessor:
    """The state of `assess`: the rule that the targets have set so far, and the corrections that
    its choice requires of the other bounds."""

    def __init__(
        self, sample: Sample, asked: Asked, budget: Budget, stored: Sequence[Claim]
    ) -> None:
        """Start from the part of the rule that was fixed beforehand. `stored` are the claims that
        `verify` checks, whose shares of δ are then used again."""
        self.sample, self.asked, self.budget, self.stored = sample, asked, budget, stored
        self.shares = {subject_of(each): each["delta"] for each in stored}
        scope = scope_of(asked, grouped=sample.companions is not None, abstains=sample.abstains)
        if sample.outputs.low is not None and sample.outputs.value is None:
            scope = replace(scope, intervals_alone=True)
        self.scope = replace(scope, classes=sample.classes, rule={**sample.rule})
        self.choices: dict[str, Correction] = {}
        # The smaller correction for the threshold that suffices for a measure within one class.
        self.in_class: Correction | None = None
        self.costs = {subject_of(each): each["selection_cost"] for each in stored}
        self.selection = selection(asked, self.scope)

    def _about(self, measure: Measure) -> dict[str, str]:
        return {} if measure.label is None else {"class": self.sample.classes[measure.label]}

    def _share(self, subject: Any, usual: float) -> float:
        return self.shares.get(subject_of(subject), usual)

    def _choice(self, measure: Measure, subject: Any) -> Correction:
        """Return what the measure's bound is corrected for. A stored claim may have the larger
        correction that a measure across the classes needs."""
        own = self._corrected(measure, self.choices)
        if not (self.in_class and measure.within_class):
            return own
        smaller = self._corrected(measure, self.choices | {THRESHOLD: self.in_class})
        return own if self.costs.get(subject_of(subject), 0.0) > smaller.nats + 1e-12 else smaller

    def _corrected(self, measure: Measure, choices: dict[str, Correction]) -> Correction:
        """Return the total correction for the choices that affect a measure. A threshold that was
        set on one class's scores is independent of the other rows, so their measure needs no
        correction for it."""
        if not measure.weight:
            return Correction()
        made = [choices[part] for part in measure.moved_by if part in choices]
        if measure.unmoved_by_target == self.asked.threshold_target is not None:
            made = []
        nats = math.log(self.budget.candidates) + sum(choice.nats for choice in made)
        return Correction(nats + measure.nats, sum(choice.rows for choice in made))

    def _reached(self, outcome: Outcome, level: float, delta: float) -> Claim:
        """Return the claim on a target. Its value is the target's `level` if the rows support that,
        and otherwise it has no value and an estimate of the rows needed."""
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
        """Return the claim on the error among the answered rows, under the user's own rule for
        abstaining and with `level` as its target."""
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
                self.in_class = calibration.among(calibrated.outcomes[0].rows)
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

    def wanted(self) -> set[Wanted]:
        """Return the claims to state beside the targets' own.

        A stored result keeps the measures that it has, so one that is added later leaves it
        verified.
        """
        usual, chosen, required = self.selection
        if self.stored:
            present = {each["measure"] for each in self.stored}
            always = {each.name for each in (*PLAIN, GroupError, main_measure(self.scope))}
            usual = {each for each in usual if each.measure in always | present}
            required = {each for each in required if each.measure in present}
        wanted = usual | chosen | required
        return {e for e in wanted if e.of_subgroups or e.measure not in self.asked.targets}

    def measures(
        self, decisions: Decisions, *, of_subgroups: bool
    ) -> dict[type[Measure], list[Measure]]:
        """Return what to bound, as a list of `Measure` objects under each measure's type.

        Each object stands for one bound, such as the upper limit of one class's error. With
        `of_subgroups` they are those wanted within subgroups, and otherwise those on all rows.
        A `reversible` measure may be wanted from its other side too, to bound a gap between
        subgroups.
        """
        sides = {(e.measure, e.side) for e in self.wanted() if e.of_subgroups == of_subgroups}
        names, found = {name for name, _ in sides}, {}
        for measure in (each for each in MEASURES if each.name in names):
            instances = measure.each(self.scope, decisions, self.stored)
            if measure.reversible:
                instances = [
                    *instances,
                    *(replace(each, chosen_side=opposite(each.side)) for each in instances),
                ]
            if own := [each for each in instances if (measure.name, each.side) in sides]:
                found[measure] = own
        return found

    def is_free(self, measure: Measure, *, of_subgroups: bool) -> bool:
        """Return whether a claim follows from others that are stated, and so takes no δ."""
        if source := measure.complement_of:
            return Wanted(source, opposite(measure.side), of_subgroups) in self.wanted()
        return not measure.weight

    def takes_delta(self, own: Sequence[Measure], *, of_subgroups: bool) -> list[Measure]:
        return [each for each in own if not self.is_free(each, of_subgroups=of_subgroups)]

    def weight(self, measure: type[Measure]) -> float:
        """Return a measure's weight. All that the user has asked for weigh the same."""
        usual = any(each.measure == measure.name for each in self.selection.usual)
        return measure.weight if usual or not measure.weight else 1.0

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
        about = self._about(measure) | about
        subject = {"measure": measure.name, "side": measure.side, **about}
        choice = self._choice(measure, subject)
        if basis.among is None or basis.among.any():
            delta = self._share(subject, delta)
        limit = measure.limit(basis, delta, choice)
        return [] if limit is None else [claim_of(measure, limit, delta, choice.nats, **about)]

    def of_subgroups(self, measure: Measure, basis: Basis, delta: float) -> Iterator[Claim]:
        """Yield a claim for each subgroup. Given a column, the rows of each value are independent.
        A subgroup without rows needs no δ."""
        for column, (names, of_row) in self.sample.subgroups.items():
            seen = np.bincount(of_row, minlength=len(names)) > 0
            usual = delta / len(self.sample.subgroups) / max(1, int(seen.sum()))
            for k, name in enumerate(names):
                about = {"column": column, "subgroup": name}
                own = replace(basis, among=of_row == k, about=about)
                for claim in self.claims(measure, own, usual, **about):
                    yield claim if seen[k] else {**claim, "delta": 0.0}

    def gaps(self, claims: Sequence[Claim]) -> list[Claim]:
        """Return the gap in each column that the subgroups' `claims` give."""
        compared, found = {each.gap_of for each in self.wanted()}, []
        for name in (each.name for each in MEASURES if each.name in compared):
            for column in self.sample.subgroups:
                own = [e for e in claims if (e["measure"], e.get("column")) == (name, column)]
                if not (highest := next((e for e in own if e["side"] == "at_most"), None)):
                    continue
                measure = measure_in(highest)
                gap = SubgroupGap(gap_of=name, between=column, in_percent=measure.is_share)
                if limit := gap.across(own, measure):
                    found.append(claim_of(gap, limit, 0.0, 0.0))
        return found


def assess(
    sample: Sample, asked: Asked, budget: Budget, stored: Sequence[Claim] = ()
) -> Assessment:
    """Return the claims and their rule. If nothing but the error was asked for, it has δ, and the
    classes have another δ.

    `verify` passes the `stored` claims. Their measures, shares of δ and parameters are then used in
    place of today's, and the caller checks that the shares fit into δ.
    """
    assessor = _Assessor(sample, asked, budget, stored)
    aims = asked.targets
    alone = not any(named(each.measure).weight for each in assessor.wanted())
    of_targets = 0.0 if not aims else budget.delta if alone else budget.delta * TARGETS_SHARE
    claims = list(assessor.targets(of_targets / len(aims))) if aims else []

    basis, together = replace(assessor.basis(), earlier=claims), hold_together(sample, asked)
    measures = assessor.measures(basis.decisions, of_subgroups=False)
    in_subgroups = assessor.measures(basis.decisions, of_subgroups=True)
    whole, parts = (
        {measure: assessor.takes_delta(own, of_subgroups=inner) for measure, own in found.items()}
        for found, inner in ((measures, False), (in_subgroups, True))
    )
    # The subgroups together weigh as one measure, or as one for each that the user has asked for.
    families = sum(map(bool, parts.values()))
    of_subgroups = families if asked.measure else float(bool(sample.subgroups))
    weights = math.fsum([*(assessor.weight(each) for each in whole if whole[each]), of_subgroups])
    unit = (budget.delta - of_targets) / (weights or 1.0)
    for measure, own in measures.items():
        total = unit * assessor.weight(measure) if together else budget.delta
        for each in own:
            share = total / len(whole[measure]) if each in whole[measure] else 0.0
            claims += assessor.claims(each, basis, share)
    for measure, own in in_subgroups.items():
        total = unit * of_subgroups / max(1, families)
        for each in own:
            share = total / len(parts[measure]) if each in parts[measure] else 0.0
            claims += assessor.of_subgroups(each, basis, share)
    claims += assessor.gaps(claims)
    if asked.measure and not claims:
        raise GibbscertError(f"measure: these rows give no bound on {', '.join(asked.measure)}.")
    rule = assessor.scope.rule
    return {"statements": claims, "rule": rule, "trade_offs": trade_offs(sample, asked, rule)}
