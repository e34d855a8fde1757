"""Follow the thesis's printed arithmetic, to show what each correction changes. The results are not
valid bounds."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from gibbscert.bounds.intervals import Estimate, cantelli_margin
from gibbscert.certificate.claims import Claim, Status, measure_of
from gibbscert.measures.totals import LOSSES
from gibbscert.methods.gibbs.integrated import INTERVALS, SHARES, Node
from gibbscert.methods.shared.pac_bayes import Labels, Setting, both_bounds

DEPARTURES = ("no_prior_node", "upper_limits", "fewer_events", "symmetric_margin")


def _margin(mcse: float, alpha: float, printed: Collection[str]) -> float:
    if "symmetric_margin" in printed:
        return 1.01 * mcse / math.sqrt(2 * alpha)
    return cantelli_margin(mcse, alpha)


def _upper(estimate: Estimate, interval: str, alpha: float, printed: Collection[str]) -> float:
    if interval == "kl_inverse":
        return estimate.upper(alpha)
    return estimate.mean + _margin(estimate.mcse, alpha, printed)


def _mean_kl(nodes: Sequence[Node], interval: str, alpha: float, printed: Collection[str]) -> float:
    """Return the limit of KL/(nλ) by the trapezium rule, with the thesis's departures in
    `printed`."""
    if "no_prior_node" in printed:
        nodes = nodes[1:]
    widths = np.diff([node["beta"] for node in nodes])
    weights = (np.append(widths, 0) + np.append(0, widths)) / 2
    weights[-1] -= 1
    losses = [Estimate(**node["train"]["cross_entropy"]) for node in nodes]
    events = len(nodes) - 1 if "fewer_events" in printed else len(nodes)
    share = alpha / max(1, events)
    if "upper_limits" in printed:
        return float(weights @ [_upper(loss, interval, share, printed) for loss in losses])
    if interval == "kl_inverse":
        pairs = zip(weights, losses, strict=True)
        return sum(w * (loss.upper(share) if w > 0 else loss.lower(share)) for w, loss in pairs)
    error = float(np.linalg.norm(weights * [loss.mcse for loss in losses]))
    return float(weights @ [loss.mean for loss in losses]) + _margin(error, alpha, printed)


def thesis_variants(setting: Setting, nodes: Sequence[Node]) -> list[Claim]:
    """Return the claims by the thesis's arithmetic. The variant `thesis` undoes all the
    corrections, and `thesis_<name>` undoes one of them."""
    split = setting.split(SHARES)
    passed = all(node["passed"] for node in nodes)
    status: Status = "estimate" if passed else "failed_diagnostics"
    variants = {"thesis": list(DEPARTURES), **{f"thesis_{name}": [name] for name in DEPARTURES}}
    claims = []
    for variant, printed in variants.items():
        for interval in INTERVALS:
            kl = setting.n * setting.lam * _mean_kl(nodes, interval, split["kl"], printed)
            for loss in LOSSES:
                labels = Labels(
                    method="gibbs", measure=measure_of(loss), interval=interval, status=status
                )
                claims += both_bounds(
                    setting,
                    {**labels, "variant": variant},
                    risk=_upper(
                        Estimate(**nodes[-1]["train"][loss]), interval, split["risk"], printed
                    ),
                    divergence=max(0.0, float(kl)),
                    selection_cost=math.log(setting.candidates),
                    delta_split=split,
                    assumptions=["no_bound", *printed],
                    lam=setting.lam,
                )
    return claims
