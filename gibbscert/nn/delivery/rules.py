"""Apply a certified decision rule to arrays or tensors, for `load`, `predict` and exports alike."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gibbscert.base.arrays import Array, cast, constant, library_of, softmax
from gibbscert.measures.decisions import Decisions, Doubt, Rule
from gibbscert.measures.outputs import Band, Outputs

ABSTAIN = "abstain"
LEADS = 0.01, 1000.0  # the least and the most by which a logit that a rule has set wins or loses


def answers(classes: Sequence[str], rule: Rule) -> list[str]:
    """Return the names of the possible answers: the classes, and one for abstaining if any."""
    if "abstain_below" not in rule:
        return list(classes)
    name = ABSTAIN
    while name in classes:
        name = f"({name})"
    return [*classes, name]


def _largest(values: Array) -> Array:
    return library_of(values).amax(values, 1)[:, None]


def _beside(best: Array, wins: Array, lead: Array) -> Array:
    """Return a logit that is above `best` exactly where `wins` is true."""
    lead = abs(lead).clip(*LEADS) + 1e-5 * abs(best)
    return best + library_of(best).where(wins, lead, -lead)


def _with_threshold(logits: Array, scores: Array, positive: int, threshold: float) -> Array:
    """Return logits in which the positive class leads exactly where it reaches the threshold.

    It leads or trails by the distance of its log-odds from the threshold's.
    """
    library, is_positive = (
        library_of(logits),
        constant([*range(logits.shape[1])], logits) == positive,
    )
    best = _largest(library.where(is_positive, constant(-math.inf, logits), logits))
    score, inside = scores[:, positive, None], min(max(threshold, 1e-300), 1 - 1e-16)
    odds = library.log(score.clip(1e-30)) - library.log((1 - score).clip(1e-30))
    lead = odds - math.log(inside / (1 - inside))
    wins = score >= constant(threshold, score)
    return library.where(is_positive, _beside(best, wins, lead), logits)


def applied(logits: Array, rule: Rule, target: Mapping[str, Any] | None) -> dict[str, Array]:
    """Return the outputs under `rule`: `logits` and `set`, or `value`, `low` and `high`.

    Scores are compared in float64. Constants are tensors, since ONNX would round a number.
    """
    if not target and rule.keys() <= {"positive"}:
        return {"logits": logits}
    library = library_of(logits)
    exact = cast(logits, library.float64)
    if target:
        centre, spread = (constant(target[key], exact) for key in ("centre", "spread"))
        value = centre + spread * exact[:, -1]
        if "margin" in rule:  # the interval is stretched to hold the prediction, if need be
            ends, margin = centre + spread * exact, constant(rule["margin"], exact)
            low, high = ends[:, 0] - margin, ends[:, 1] + margin
            low, high = library.minimum(low, value), library.maximum(high, value)
            return {"value": value, "low": low, "high": high}
        if "radius" not in rule:
            return {"value": value}
        radius = constant(rule["radius"], exact)
        return {"value": value, "low": value - radius, "high": value + radius}
    scores = softmax(exact)
    if "threshold" in rule:
        exact = _with_threshold(exact, scores, rule["positive"], rule["threshold"])
    if "abstain_below" in rule:
        gap = _largest(scores) - constant(rule["abstain_below"], scores)
        exact = library.concatenate([exact, _beside(_largest(exact), gap < 0, gap)], 1)
    outputs = {"logits": cast(exact, logits.dtype)}
    if least := rule.get("set_thresholds"):
        outputs["set"] = scores >= constant([-1.0 if t is None else t for t in least], scores)
    return outputs


def _outside(found: np.ndarray, allowed: Doubt) -> np.ndarray:
    return np.asarray((allowed.surely & ~found) | (found & ~allowed.possibly))


def _allowed_with_margin(known: Outputs, margin: float) -> dict[str, Band]:
    """Return the least and the most that each output of a network with its own intervals may be."""
    value, low, high = (np.stack(known.band(each)) for each in (known.value, known.low, known.high))
    low, high = np.minimum(low - margin, value), np.maximum(high + margin, value)
    return {"value": Band(*value), "low": Band(*low), "high": Band(*high)}


def _numbers_outside(outputs: Mapping[str, np.ndarray], allowed: Mapping[str, Band]) -> int:
    off = [(outputs[name] < low) | (outputs[name] > high) for name, (low, high) in allowed.items()]
    return int(np.any(off, 0).sum())


def departures(outputs: Mapping[str, np.ndarray], certified: Decisions) -> int:
    """Return the number of rows whose answer in `outputs` the certificate has not allowed for."""
    rule, known = certified.rule, certified.outputs
    if "margin" in rule:
        return _numbers_outside(outputs, _allowed_with_margin(known, rule["margin"]))
    if "value" in outputs:
        low, high = known.band(known.value)
        shifts = {"value": 0.0, "low": rule.get("radius", 0), "high": -rule.get("radius", 0)}
        slack = 1e-15 * (np.abs(outputs["value"]) + rule.get("radius", 0))
        middles = np.stack([outputs[name] + shifts[name] for name in outputs])
        return int(((middles < low - slack) | (middles > high + slack)).any(0).sum())
    logits, abstains = outputs["logits"], "abstain_below" in rule
    predicted = (logits[:, :-1] if abstains else logits).argmax(1)
    off = (predicted != certified.y) & ~certified.wrong
    for label in range(logits.shape[1] - abstains):  # an F1 score depends on which class is wrong
        off |= _outside(predicted == label, certified.predicted_as(label))
    if abstains:
        off |= _outside(logits.argmax(1) == predicted, certified.answered)
    if "set_thresholds" in rule:
        off |= _outside(outputs["set"], certified.in_set).any(1)
    return int(off.sum())
