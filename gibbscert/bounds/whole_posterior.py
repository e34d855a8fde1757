"""The variant `range_once`: the whole Gibbs posterior, with one betting limit on the KL's sum."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from gibbscert.bounds import betting, integration
from gibbscert.bounds.entries import LOSSES, Entry, Labels, Setting, both_bounds
from gibbscert.bounds.gibbs import SHARES
from gibbscert.bounds.sections import RangeOnce

Thinned = Mapping[str, np.ndarray]  # each loss's thinned draws at one β, [chains, draws]


def term_of(weight: float, draws: np.ndarray) -> betting.Term:
    """Each chain's first draw makes the guesses, and is then left out."""
    first = draws[:, 0]
    return betting.Term(weight, draws[:, 1:].ravel(), float(first.mean()), float(first.std()))


def range_once_certificates(
    setting: Setting, betas: Sequence[float], thinned: Sequence[Thinned], failed_betas: list[float]
) -> tuple[list[Entry], RangeOnce]:
    """The KL is the left sum's, so nothing is assumed of g's shape."""
    split = setting.split(SHARES)
    alpha, weights = setting.per_run(split), integration.kl_weights(betas, "left_sum")
    terms = [term_of(w, node["cross_entropy"]) for w, node in zip(weights, thinned, strict=True)]
    kl = setting.n * setting.lam * max(0.0, betting.upper_limit(terms, alpha["kl"]))
    risks = {
        loss: min(
            1.0, max(0.0, betting.upper_limit([term_of(1, thinned[-1][loss])], alpha["risk"]))
        )
        for loss in LOSSES
    }
    entries = [
        entry
        for loss in LOSSES
        for entry in both_bounds(
            setting,
            Labels(
                method="gibbs",
                loss=loss,
                interval="betting",
                status="failed_diagnostics" if failed_betas else "estimate",
                variant="range_once",
            ),
            risk=risks[loss],
            divergence=kl,
            selection_cost=math.log(setting.candidates),
            delta_split=split,
            assumptions=["converged", "thinned_draws", "fixed_length"],
            lam=None,
        )
    ]
    return entries, {"kl_upper": kl, "risk_upper": risks}
