"""Calibrate each part of a decision rule to reach its target, or say how many rows that needs."""

import math
from typing import NamedTuple

import numpy as np

from gibbscert.auditing.sample import Sample
from gibbscert.bounds import thresholds
from gibbscert.bounds.binomial import lower_tail
from gibbscert.bounds.sizes import binomial_rows
from gibbscert.measures.decisions import Decisions, Rule
from gibbscert.measures.digits import shortened
from gibbscert.measures.measure import Correction, Measure
from gibbscert.measures.outputs import Band, Outputs
from gibbscert.measures.rates import Coverage, PositivePredictiveValue, Sensitivity


class Outcome(NamedTuple):
    """Whether the rows support one target, and the counts that show it."""

    measure: Measure
    bound: str
    met: bool
    errors: int  # under the rule, or else under the most promising one
    rows: int
    rows_needed: int | None = None


class Calibration(NamedTuple):
    rule: Rule
    choice: Correction
    outcomes: list[Outcome]


def among(rows: int) -> Correction:
    """Return the correction for a threshold that is the score of one of so many rows, or none."""
    return Correction(math.log(rows + 1), 1)


def _by_order(
    measure: Measure, scores: np.ndarray, sample: Sample, missed: float, delta: float
) -> tuple[float | None, Outcome]:
    """Return a threshold that few of `scores` fall below, if there is one. They are those of the
    sample's rows that the target is about."""
    threshold = thresholds.lowest_passing(scores, missed, delta)
    if threshold is not None:
        threshold = shortened(threshold, sample.rule.get("digits"))
        errors = int((scores < threshold).sum())
        return threshold, Outcome(measure, "order_statistic", True, errors, len(scores))
    unknown = int(np.isinf(scores).sum())  # they miss any threshold
    needed = rows_to_show(unknown, max(1, len(scores)), len(sample), missed, delta)
    return None, Outcome(measure, "order_statistic", False, unknown, len(scores), needed)


def rows_to_show(errors: int, count: int, rows: int, rate: float, delta: float) -> int | None:
    """Return about how many rows like these would show `rate`, if they erred as often. `count` of
    these `rows` count for it."""
    if errors / count >= rate:
        return None
    counted = binomial_rows(errors / count, rate, delta).least
    return max(rows + 1, math.ceil(counted * rows / count))


def by_class_rate(sample: Sample, measure: Measure, level: float, delta: float) -> Calibration:
    """Return the threshold that reaches a sensitivity or a specificity, by an order statistic."""
    decisions = Decisions(sample.outputs, sample.rule)
    band, positive = decisions.band(sample.outputs.score), decisions.is_positive
    if isinstance(measure, Sensitivity):
        threshold, outcome = _by_order(measure, band.low[positive], sample, 1 - level, delta)
    else:
        threshold, outcome = _by_order(measure, -band.high[~positive], sample, 1 - level, delta)
        if threshold is not None:  # a score that equals a threshold is flagged
            above = math.nextafter(-threshold, math.inf)
            threshold = shortened(above, sample.rule.get("digits"), up=True)
    rule: Rule = {} if threshold is None else {"threshold": threshold}
    return Calibration(rule, among(len(sample)), [outcome])


def _passing(scores: np.ndarray, limits: np.ndarray) -> np.ndarray:
    return np.asarray(len(scores) - np.searchsorted(np.sort(scores), limits))


def by_tests(sample: Sample, measure: Measure, rate: float, delta: float) -> Calibration:
    """Return the threshold that reaches a precision, or an error among the answered rows. These
    need not be monotone, so a list of thresholds is tested in order."""
    flags = isinstance(measure, PositivePredictiveValue)

    def scored(outputs: Outputs) -> tuple[Band, np.ndarray]:
        decisions = Decisions(outputs, sample.rule)
        if flags:
            return decisions.band(outputs.score), ~decisions.is_positive
        return decisions.band(outputs.confidence), decisions.wrong

    assert sample.planning is not None
    (earlier, _), bad = scored(sample.planning)
    plan = thresholds.planned(earlier, bad, len(sample), rate, delta)
    plan = np.unique([shortened(each, sample.rule.get("digits")) for each in plan.tolist()])[::-1]
    band, bad = scored(sample.outputs)
    errors = _passing(band.high[bad], plan)
    counts = errors + _passing(band.low[~bad], plan)
    choice = Correction(math.log(len(plan) + 1))
    if (best := thresholds.last_passing(errors, counts, rate, delta)) is not None:
        outcome = Outcome(measure, "tests_in_order", True, int(errors[best]), int(counts[best]))
        threshold = float(plan[best])
        rule: Rule = {"threshold": threshold} if flags else {"abstain_below": threshold}
        return Calibration(rule, choice, [outcome])
    # Stricter thresholds than the plan's would be open to more rows.
    limits = np.unique(band.low[np.isfinite(band.low)])
    errors = _passing(band.high[bad], limits)
    counts = errors + _passing(band.low[~bad], limits)
    if not len(limits):
        return Calibration({}, choice, [Outcome(measure, "tests_in_order", False, 0, 0)])
    telling = counts >= min(10, counts.max())
    best = int(np.where(telling, lower_tail(errors, counts, rate), 2).argmin())
    k, m = int(errors[best]), int(counts[best])
    needed = rows_to_show(k, m, len(sample), rate, delta / 10)  # a plan misses the best one
    return Calibration({}, choice, [Outcome(measure, "tests_in_order", False, k, m, needed)])


def by_coverage(sample: Sample, level: float, per_class: bool, delta: float) -> Calibration:
    """Return the rule for sets of classes, or for intervals. `delta` is each claim's."""
    outputs, rows, classes = sample.outputs, len(sample), len(sample.classes)
    choice = among(rows)
    if outputs.low is not None:
        depth = -Decisions(outputs).excess
        least, outcome = _by_order(Coverage(), depth, sample, 1 - level, delta)
        return Calibration({} if least is None else {"margin": 0.0 - least}, choice, [outcome])
    if not classes:
        nearness = -Decisions(outputs).distance
        least, outcome = _by_order(Coverage(), nearness, sample, 1 - level, delta)
        return Calibration({} if least is None else {"radius": -least}, choice, [outcome])
    assert outputs.scores is not None
    own = Decisions(outputs, sample.rule).band(outputs.scores).low[np.arange(rows), outputs.y]
    if not per_class:
        least, outcome = _by_order(Coverage(), own, sample, 1 - level, delta)
        rule: Rule = {} if least is None else {"set_thresholds": [least] * classes}
        return Calibration(rule, choice, [outcome])
    each = [
        _by_order(Coverage(label=k), own[outputs.y == k], sample, 1 - level, delta)
        for k in range(classes)
    ]
    rule = {"set_thresholds": [least for least, _ in each]}
    return Calibration(
        rule, Correction(classes * choice.nats, classes), [found for _, found in each]
    )
