"""Certificates for the mean-field posterior: its KL is exact and its draws are independent."""

import math
from collections.abc import Mapping

import numpy as np

from gibbscert.bounds.intervals import Estimate, normal_margin
from gibbscert.certificate.entries import LOSSES, Entry, Setting, Status, both_bounds
from gibbscert.certificate.sections import Fitted, Mean


def mean_field_certificates(
    setting: Setting, draws: Mapping[str, np.ndarray], kl: float, lam: float | None
) -> tuple[list[Entry], Fitted]:
    """The entries and the section, from each draw's losses on the training rows."""
    split = {"bound": setting.delta / 2, "risk": setting.delta / 2}
    alpha, entries, means = setting.per_run(split), [], {}
    for loss in LOSSES:
        mean, m = float(draws[loss].mean()), len(draws[loss])
        error = float(draws[loss].std(ddof=1)) / m**0.5
        means[loss] = Mean(mean=mean, mcse=error, thinned_mean=mean, m=m)
        limits: list[tuple[str, Status, float, list[str]]] = [
            ("kl_inverse", "rigorous", Estimate(**means[loss]).upper(alpha["risk"]), []),
            ("asymptotic", "estimate", mean + normal_margin(error, alpha["risk"]), ["normal_mean"]),
        ]
        for interval, status, risk, assumptions in limits:
            entries += both_bounds(
                setting,
                {"method": "mfvi", "loss": loss, "interval": interval, "status": status},
                risk=risk,
                divergence=kl,
                selection_cost=math.log(setting.candidates),
                delta_split=split,
                assumptions=assumptions,
                lam=lam,
            )
    train = {loss: each["mean"] for loss, each in means.items()}
    return entries, {"train": train, "test": {}, "kl": kl, "lambda": lam, "estimates": means}
