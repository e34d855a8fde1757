"""Certificates for the mean-field posterior: its KL is exact and its draws are independent."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from gibbscert.bounds.entries import LOSSES, Entry, Setting, both_bounds
from gibbscert.bounds.intervals import Estimate, normal_margin

NORMAL = "The mean over the Monte Carlo draws is normal, with the variance that they show."


def mean_field_certificates(
    setting: Setting, draws: Mapping[str, np.ndarray], kl: float, lam: float | None
) -> tuple[list[Entry], dict[str, Any]]:
    """The entries and the `methods.mfvi` section, from each draw's losses on the training rows."""
    split = {"bound": setting.delta / 2, "risk": setting.delta / 2}
    alpha, entries, estimates = setting.per_run(split), [], {}
    for loss in LOSSES:
        mean, m = float(draws[loss].mean()), len(draws[loss])
        estimate = estimates[loss] = Estimate(
            mean, float(draws[loss].std(ddof=1)) / m**0.5, mean, m
        )
        for interval, status, risk, assumptions in [
            ("kl_inverse", "rigorous", estimate.upper(alpha["risk"]), []),
            (
                "asymptotic",
                "estimate",
                mean + normal_margin(estimate.mcse, alpha["risk"]),
                [NORMAL],
            ),
        ]:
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
    section = {
        "train": {loss: estimate.mean for loss, estimate in estimates.items()},
        "kl": kl,
        "lambda": lam,
        "estimates": {loss: asdict(estimate) for loss, estimate in estimates.items()},
    }
    return entries, section
