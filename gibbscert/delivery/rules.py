"""A certified rule as tensor operations, so that `load`, `predict` and an export all apply it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gibbscert.bounds.statements import Rule
from gibbscert.losses.decisions import Decisions, Doubt

ABSTAIN = "abstain"
LEADS = 0.01, 1000.0  # the least and the most by which a logit that a rule has set wins or loses


def answers(classes: Sequence[str], rule: Rule) -> list[str]:
    """The classes, and a name of its own for abstaining."""
    if "abstain_below" not in rule:
        return list(classes)
    name = ABSTAIN
    while name in classes:
        name = f"({name})"
    return [*classes, name]


def _beside(best: Tensor, wins: Tensor, lead: Tensor) -> Tensor:
    """A logit that is above `best` exactly where it `wins`."""
    lead = lead.abs().clamp(*LEADS) + 1e-5 * best.abs()
    return best + torch.where(wins, lead, -lead)


def _with_threshold(logits: Tensor, scores: Tensor, positive: int, threshold: float) -> Tensor:
    """The positive class leads by the distance of its log-odds from the threshold's."""
    is_positive = torch.arange(logits.shape[1], device=logits.device) == positive
    best = logits.masked_fill(is_positive, -torch.inf).amax(1, keepdim=True)
    score, inside = scores[:, positive, None], min(max(threshold, 1e-300), 1 - 1e-16)
    odds = score.clamp_min(1e-30).log() - (1 - score).clamp_min(1e-30).log()
    lead = odds - math.log(inside / (1 - inside))
    return torch.where(
        is_positive, _beside(best, score >= score.new_tensor(threshold), lead), logits
    )


def applied(logits: Tensor, rule: Rule, target: Mapping[str, Any] | None) -> dict[str, Tensor]:
    """Scores are compared in float64. Constants are tensors, since ONNX would round a number."""
    if not target and rule.keys() <= {"positive"}:
        return {"logits": logits}
    exact = logits.double()
    if target:
        value = (
            exact.new_tensor(target["centre"]) + exact.new_tensor(target["spread"]) * exact[:, -1]
        )
        if "radius" not in rule:
            return {"value": value}
        radius = exact.new_tensor(rule["radius"])
        return {"value": value, "low": value - radius, "high": value + radius}
    scores = exact.softmax(1)
    if "threshold" in rule:
        exact = _with_threshold(exact, scores, rule["positive"], rule["threshold"])
    if "abstain_below" in rule:
        gap = scores.amax(1, keepdim=True) - scores.new_tensor(rule["abstain_below"])
        exact = torch.cat([exact, _beside(exact.amax(1, keepdim=True), gap < 0, gap)], 1)
    outputs = {"logits": exact.to(logits.dtype)}
    if least := rule.get("set_thresholds"):
        outputs["set"] = scores >= scores.new_tensor([-1.0 if t is None else t for t in least])
    return outputs


def _outside(found: np.ndarray, allowed: Doubt) -> np.ndarray:
    return np.asarray((allowed.surely & ~found) | (found & ~allowed.possibly))


def departures(outputs: Mapping[str, np.ndarray], certified: Decisions) -> int:
    """The rows on which `outputs` give an answer that the certificate has not allowed for."""
    rule, known = certified.rule, certified.outputs
    if "value" in outputs:
        low, high = known.band(known.value)
        shifts = {"value": 0.0, "low": rule.get("radius", 0), "high": -rule.get("radius", 0)}
        slack = 1e-15 * (np.abs(outputs["value"]) + rule.get("radius", 0))
        middles = np.stack([outputs[name] + shifts[name] for name in outputs])
        return int(((middles < low - slack) | (middles > high + slack)).any(0).sum())
    logits, abstains = outputs["logits"], "abstain_below" in rule
    predicted = (logits[:, :-1] if abstains else logits).argmax(1)
    off = (predicted != certified.y) & ~certified.wrong
    if "positive" in rule:
        off |= _outside(predicted == rule["positive"], certified.flagged)
    if abstains:
        off |= _outside(logits.argmax(1) == predicted, certified.answered)
    if "set_thresholds" in rule:
        off |= _outside(outputs["set"], certified.in_set).any(1)
    return int(off.sum())
