"""Bound the whole Gibbs posterior's risk, from the chains at β = 1 and an upper limit of the free
energy F. This is the variant `range_once`.

The posterior's KL from the prior is F - E U. A forward path bounds F from above with no assumption.
The thinned draws bound E U from below and the train loss from above, each by one betting limit.
"""

import math
from collections.abc import Mapping

import numpy as np

from gibbscert.bounds import betting, free_energy
from gibbscert.certificate.claims import Claim, measure_of
from gibbscert.certificate.sections import Drawn, RangeOnce
from gibbscert.measures.totals import CROSS_ENTROPY, LOSSES
from gibbscert.methods.gibbs import drawn
from gibbscert.methods.shared.pac_bayes import Labels, Setting, both_bounds

Thinned = Mapping[str, np.ndarray]  # each loss's thinned draws at one β, [chains, draws]
# The train loss's limit is the costly one, at about log(1/α) over the number of draws.
SHARES = {"bound": 0.1, "risk": 0.7, "free_energy": 0.1, "potential": 0.1}


def term_of(weight: float, draws: np.ndarray) -> betting.Term:
    """Return the draws [chains, draws] as a term of a betting bound. Each chain's first draw serves
    to guess the mean and the spread, and is then left out."""
    first = draws[:, 0]
    return betting.Term(weight, draws[:, 1:].ravel(), float(first.mean()), float(first.std()))


def risk_limits(thinned: Thinned, alpha: float) -> dict[str, float]:
    """Return an upper limit of each loss's mean. Each fails with probability α."""
    limits = {loss: betting.upper_limit([term_of(1, thinned[loss])], alpha) for loss in LOSSES}
    return {loss: min(1.0, max(0.0, limit)) for loss, limit in limits.items()}


def limits(setting: Setting, thinned: Thinned, works: free_energy.Works) -> RangeOnce:
    """Return the limits that the certificate is made of, from the draws at β = 1."""
    alpha, most = setting.per_run(setting.split(SHARES)), setting.n * setting.lam
    upper = free_energy.upper_limit(works, alpha["free_energy"], most)
    negated = betting.upper_limit([term_of(-1, thinned[CROSS_ENTROPY])], alpha["potential"])
    lower = most * max(0.0, -negated)
    return {
        "kl_upper": max(0.0, upper - lower),
        "risk_upper": risk_limits(thinned, alpha["risk"]),
        "neg_log_z_upper": upper,
        "potential_lower": lower,
        "draws": {loss: thinned[loss][:, 1:].size for loss in LOSSES},
    }


def claims(
    setting: Setting, found: RangeOnce, shares: Mapping[str, float], converged: str, failed: bool
) -> list[Claim]:
    """Return the claims for these limits. `converged` names the assumption on the chains."""
    return [
        claim
        for loss in LOSSES
        for claim in both_bounds(
            setting,
            Labels(
                method="gibbs",
                measure=measure_of(loss),
                interval="betting",
                status="failed_diagnostics" if failed else "estimate",
                variant="range_once",
            ),
            risk=found["risk_upper"][loss],
            divergence=found["kl_upper"],
            selection_cost=math.log(setting.candidates),
            delta_split=setting.split(shares),
            assumptions=[converged, "thinned_draws", "fixed_length"],
            lam=None,
        )
    ]


def range_once_claims(
    setting: Setting, thinned: Thinned, last_draws: Drawn, failed_betas: list[float]
) -> tuple[list[Claim], RangeOnce]:
    """Return the claims and their section. They rest on the same works and the same chains as the
    drawn networks do, and so fail their diagnostics when those do."""
    found = limits(setting, thinned, last_draws["works"])
    failed = drawn.has_failed(setting, last_draws, failed_betas)
    return claims(setting, found, SHARES, drawn.convergence_assumed(last_draws), failed), found
