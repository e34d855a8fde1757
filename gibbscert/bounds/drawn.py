"""The certificate of the networks that were drawn at β = 1. It has no Monte Carlo margin.

An exact draw w has the density ratio exp(F - U(w)) to the prior, so F - U(w) plays the part of a
path's C. By Jensen's inequality, the mean of that over draws that were chosen in advance serves for
the predictor that picks one of them uniformly, however they depend on each other.
"""

import math

from gibbscert.bounds import free_energy
from gibbscert.bounds.kl import confidence_term
from gibbscert.certificate.entries import LOSSES, Entry, Labels, Setting, both_bounds
from gibbscert.certificate.sections import Drawn

SHARES = {"bound": 0.8, "free_energy": 0.2}


def free_energy_limit(setting: Setting, works: free_energy.Works) -> float:
    alpha = setting.per_run(setting.split(SHARES))["free_energy"]
    return free_energy.upper_limit(works, alpha, setting.n * setting.lam)


def is_implausible(setting: Setting, drawn: Drawn) -> bool:
    """Exact draws have a mean U above F + Λ with a chance below exp(-Λ). Draws that have not come
    down from the prior do, and they would lower the bound."""
    excess = drawn["potential"] - drawn["neg_log_z_upper"]
    return excess > confidence_term(setting.n, setting.split(SHARES)["bound"])


def convergence_assumed(drawn: Drawn) -> str:
    """Return the assumption's name. With F from paths, the chains at other βs play no part."""
    return "converged_at_one" if drawn["free_energy"] == "paths" else "converged"


def has_failed(setting: Setting, drawn: Drawn, failed_betas: list[float]) -> bool:
    """Return whether a chain that the certificate rests on has failed its diagnostics."""
    failed = 1 in failed_betas if drawn["free_energy"] == "paths" else bool(failed_betas)
    return failed or is_implausible(setting, drawn)


def drawn_certificates(setting: Setting, drawn: Drawn, failed_betas: list[float]) -> list[Entry]:
    converged, failed = convergence_assumed(drawn), has_failed(setting, drawn, failed_betas)
    return [
        entry
        for loss in LOSSES
        for entry in both_bounds(
            setting,
            Labels(
                method="gibbs",
                loss=loss,
                interval="none",
                status="failed_diagnostics" if failed else "estimate",
                variant="drawn",
            ),
            risk=drawn["train"][loss],
            divergence=max(0.0, drawn["neg_log_z_upper"] - drawn["potential"]),
            selection_cost=math.log(setting.candidates),
            delta_split=setting.split(SHARES),
            assumptions=[converged, "fixed_length", "these_networks"],
            lam=None,
        )
    ]
