"""Define the area under the ROC curve, which is a mean over pairs of rows and not over rows."""

import math
from typing import Literal

import numpy as np

from gibbscert.bounds.kl import kl_upper
from gibbscert.measures.decisions import Decisions
from gibbscert.measures.measure import Basis, Correction, MeanLimit, Measure, Scope
from gibbscert.measures.outputs import Outputs


def _pairs_below(ours: np.ndarray, others: np.ndarray, side: Literal["left", "right"]) -> int:
    """Return the number of pairs in which the other score is lower, or for "right" no higher."""
    return int(np.sort(others).searchsorted(np.sort(ours), side).sum())


def share_above(ours: Outputs, others: Outputs) -> float:
    """Return the share of the pairs in which our score is the higher. A tie counts half. A pair
    does not count for us if it has a missing score, or if rounding could reverse its order."""
    assert ours.score is not None and others.score is not None
    higher = _pairs_below(ours.band(ours.score).low, others.band(others.score).high, "left")
    own, other = (each[~np.isnan(each)] for each in (ours.score, others.score))
    tied = _pairs_below(own, other, "right") - _pairs_below(own, other, "left")
    return (2 * higher + tied) / (2 * len(ours.y) * len(others.y))


class Auc(Measure):
    """The area under the ROC curve. Given the labels it is a two-sample U-statistic, so Hoeffding's
    kl bound (1963, section 5) holds with the number of rows in the smaller class. No decision rule
    changes it."""

    name = "auc"
    other_names = ("roc_auc", "auroc")
    sides = ("at_least",)
    reversible = True
    usual = False
    needs = "positive"
    moved_by = ()
    title = "AUC"
    explanation = (
        "the chance that a row that is {positive} has a higher score than one that is not; it "
        "rests on as many rows as the rarer of the two has"
    )
    counts_rows = False
    planned_by = "kl"
    counted = "positive rows, and as many others"

    @classmethod
    def exists_in(cls, scope: Scope) -> bool:
        return scope.options.get("positive") is not None

    def applies(self, scope: Scope, decisions: Decisions) -> bool:
        return decisions.outputs.score is not None

    def limit(self, basis: Basis, delta: float, choice: Correction) -> MeanLimit:
        """Return Hoeffding's kl limit of the share of pairs that are ranked wrongly, where a pair
        is a positive row and another row."""
        outputs, positive = basis.decisions.outputs, basis.decisions.is_positive
        counted = True if basis.among is None else basis.among
        scored = Outputs(outputs.y, score=outputs.score, rounding=outputs.rounding)
        ours, others = scored.on(counted & positive), scored.on(counted & ~positive)
        if not (rows := min(len(ours.y), len(others.y))):
            return MeanLimit(1.0, "pairs", 0.0, 0)
        loss = 1 - (share_above(others, ours) if self.is_reversed else share_above(ours, others))
        upper = kl_upper(loss, (choice.nats - math.log(delta)) / rows)
        return MeanLimit(upper, "pairs", loss * rows, rows)

    @classmethod
    def watched_as(cls) -> None:
        return None
