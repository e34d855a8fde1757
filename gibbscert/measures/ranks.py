"""The area under the ROC curve, which is a mean over pairs of rows and not over rows."""

import math

import numpy as np

from gibbscert.bounds.kl import kl_upper
from gibbscert.measures.decisions import Decisions
from gibbscert.measures.measure import Basis, Correction, MeanLimit, Measure, Scope


def share_above(ours: np.ndarray, others: np.ndarray) -> float:
    """Return the share of the pairs in which our score is the higher. A tie counts half, and a pair
    with a missing score does not count for us."""
    ranked, known = np.sort(others[~np.isnan(others)]), np.sort(ours[~np.isnan(ours)])
    halves = ranked.searchsorted(known, "left").sum() + ranked.searchsorted(known, "right").sum()
    return int(halves) / (2 * len(ours) * len(others))


class Auc(Measure):
    """Given the labels it is a two-sample U-statistic, so Hoeffding's kl bound holds with the rows
    of the smaller side (1963, section 5). No rule moves it."""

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
        scores, positive = basis.decisions.outputs.score, basis.decisions.is_positive
        assert scores is not None
        if basis.among is not None:
            scores, positive = scores[basis.among], positive[basis.among]
        ours, others = scores[positive], scores[~positive]
        if not (rows := min(len(ours), len(others))):
            return MeanLimit(1.0, "pairs", 0.0, 0)
        loss = 1 - (share_above(others, ours) if self.is_reversed else share_above(ours, others))
        upper = kl_upper(loss, (choice.nats - math.log(delta)) / rows)
        return MeanLimit(upper, "pairs", loss * rows, rows)

    @classmethod
    def watched_as(cls) -> None:
        return None
