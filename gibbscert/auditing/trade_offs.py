"""Compute what other thresholds would have given on the same rows, for the report's figure."""

import numpy as np

from gibbscert.auditing.sample import Sample
from gibbscert.certificate.claims import MEAN_WIDTH, TradeOff
from gibbscert.config.guarantees import Asked
from gibbscert.measures.decisions import Decisions, Rule

POINTS = 41


class _Ranked:
    def __init__(self, scores: np.ndarray) -> None:
        self.scores = np.sort(np.nan_to_num(scores.ravel(), nan=-np.inf, neginf=-np.inf))

    def passing(self, thresholds: np.ndarray) -> np.ndarray:
        return np.asarray(len(self.scores) - np.searchsorted(self.scores, thresholds))

    def share(self, thresholds: np.ndarray) -> np.ndarray:
        return np.asarray(self.passing(thresholds) / len(self.scores))

    def quantiles(self) -> np.ndarray:
        last = len(self.scores) - 1
        return self.scores[np.linspace(0, last, POINTS if last >= 0 else 0).astype(int)]


def _places(chosen: float | None, *among: _Ranked) -> np.ndarray:
    """Return the thresholds to show, followed by the chosen one, or by NaN if none was chosen."""
    shown = np.unique(np.concatenate([each.quantiles() for each in among]))
    return np.append(shown[np.isfinite(shown)], np.nan if chosen is None else chosen)


def _curve(names: tuple[str, str], at: np.ndarray, x: np.ndarray, y: np.ndarray) -> TradeOff:
    """Return the curve of `y` against `x` over the thresholds `at`, of which the last is the chosen
    one. Points that are not finite are left out."""
    points = np.stack([x, y], 1)
    known = np.isfinite(points).all(1) & ~np.isnan(at)
    chosen = points[-1].tolist() if known[-1] else None
    shown = points[:-1][known[:-1]].tolist()
    return {"x": names[0], "y": names[1], "points": shown, "chosen": chosen}


def _of_threshold(decisions: Decisions, target: str) -> TradeOff:
    """Return the curve of precision against sensitivity if the `target` is a precision, and
    otherwise that of sensitivity against specificity."""
    scores = decisions.outputs.score
    assert scores is not None
    positives, others = (_Ranked(scores[decisions.is_positive == each]) for each in (True, False))
    at = _places(decisions.rule.get("threshold"), positives, others)
    if target == "precision":
        precision = positives.passing(at) / (positives.passing(at) + others.passing(at))
        return _curve(("sensitivity", "precision"), at, positives.share(at), precision)
    return _curve(("specificity", "sensitivity"), at, 1 - others.share(at), positives.share(at))


def _of_abstention(decisions: Decisions) -> TradeOff:
    """Return the curve of the error among the answered rows against the share that is referred."""
    confidence = decisions.outputs.confidence
    assert confidence is not None
    every, wrong = _Ranked(confidence), _Ranked(confidence[decisions.wrong])
    at = _places(decisions.rule.get("abstain_below"), every)
    names = "share referred", "error among the rows answered"
    return _curve(names, at, 1 - every.share(at), wrong.passing(at) / every.passing(at))


def _of_intervals(decisions: Decisions) -> TradeOff:
    nearness, radius = _Ranked(-decisions.distance), decisions.rule.get("radius")
    at = _places(None if radius is None else -radius, nearness)[1:]  # without the largest error
    return _curve(("half the width of an interval", "coverage"), at, -at, nearness.share(at))


def _of_own_intervals(decisions: Decisions) -> TradeOff:
    """Return the curve of other margins. Rows without two finite ends count in no width."""
    outputs, margin = decisions.outputs, decisions.rule.get("margin")
    assert outputs.low is not None and outputs.high is not None
    depth, widths = _Ranked(-decisions.excess), outputs.high - outputs.low
    at = _places(None if margin is None else -margin, depth)[1:]  # without the worst miss
    widths = widths[np.isfinite(widths)]
    means = np.array([(widths - 2 * each).clip(0).sum() for each in at]) / len(widths)
    return _curve((MEAN_WIDTH, "coverage"), at, means, depth.share(at))


def _of_sets(decisions: Decisions) -> TradeOff:
    """Return the curve of coverage against the mean size of a set, with one threshold for all
    classes."""
    scores, rows = decisions.outputs.scores, len(decisions.y)
    assert scores is not None
    own, every = _Ranked(scores[np.arange(rows), decisions.y]), _Ranked(scores)
    at = _places(None, own)
    curve = _curve(("classes in a set", "coverage"), at, every.passing(at) / rows, own.share(at))
    if "set_thresholds" in decisions.rule:
        size = decisions.in_set.possibly.sum() / rows
        curve["chosen"] = [float(size), float(1 - decisions.uncovered.mean())]
    return curve


@np.errstate(all="ignore")
def trade_offs(sample: Sample, asked: Asked, rule: Rule) -> list[TradeOff]:
    """Return an observed curve for each part of the rule: its threshold, its abstention, and its
    sets or intervals."""
    decisions, curves = Decisions(sample.outputs, rule), []
    if asked.threshold_option:
        curves.append(_of_threshold(decisions, asked.threshold_option))
    if sample.outputs.confidence is not None and (asked.max_error or "abstain_below" in rule):
        curves.append(_of_abstention(decisions))
    if asked.coverage and sample.outputs.low is not None:
        curves.append(_of_own_intervals(decisions))
    elif asked.coverage:
        curves.append(_of_sets(decisions) if sample.classes else _of_intervals(decisions))
    return curves
