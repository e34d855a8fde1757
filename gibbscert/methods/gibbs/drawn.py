"""Certify the last draw of each chain at β = 1. This variant, `drawn`, needs no Monte Carlo margin.

An exact draw w has the density ratio exp(F - U(w)) to the prior, so F - U(w) plays the part of a
path's C. By Jensen's inequality, the mean of that over draws that were chosen in advance serves for
the predictor that picks one of them uniformly, however they depend on each other.
"""

import math
from pathlib import Path
from statistics import fmean

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.bounds import free_energy
from gibbscert.bounds.free_energy import Works
from gibbscert.bounds.kl import confidence_term
from gibbscert.certificate.claims import Claim, measure_of
from gibbscert.certificate.sections import Drawn
from gibbscert.measures.totals import ERROR, LOSSES
from gibbscert.methods.shared.certifying import Certifying
from gibbscert.methods.shared.final_check import logits_as_loaded, network_of
from gibbscert.methods.shared.pac_bayes import Labels, Setting, both_bounds

SHARES = {"bound": 0.8, "free_energy": 0.2}


def free_energy_limit(setting: Setting, works: free_energy.Works) -> float:
    alpha = setting.per_run(setting.split(SHARES))["free_energy"]
    return free_energy.upper_limit(works, alpha, setting.n * setting.lam)


def is_implausible(setting: Setting, drawn: Drawn) -> bool:
    """Return whether the drawn networks' mean potential U is too high for posterior draws.

    Exact draws have a mean U above F + Λ with a chance below exp(-Λ). Chains that have not yet come
    down from the prior do have one, and they would make the bound too small.
    """
    excess = drawn["potential"] - drawn["neg_log_z_upper"]
    return excess > confidence_term(setting.n, setting.split(SHARES)["bound"])


def convergence_assumed(drawn: Drawn) -> str:
    """Return the assumption's name. With F from paths, the chains at other βs play no part."""
    return "converged_at_one" if drawn["free_energy"] == "paths" else "converged"


def has_failed(setting: Setting, drawn: Drawn, failed_betas: list[float]) -> bool:
    """Return whether a chain that the certificate rests on has failed its diagnostics."""
    failed = 1 in failed_betas if drawn["free_energy"] == "paths" else bool(failed_betas)
    return failed or is_implausible(setting, drawn)


def drawn_claims(setting: Setting, drawn: Drawn, failed_betas: list[float]) -> list[Claim]:
    """Return the kl and λ bounds on each loss of the drawn networks. Their divergence is the upper
    limit of F less their mean U."""
    converged, failed = convergence_assumed(drawn), has_failed(setting, drawn, failed_betas)
    return [
        claim
        for loss in LOSSES
        for claim in both_bounds(
            setting,
            Labels(
                method="gibbs",
                measure=measure_of(loss),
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


class DrawnNetworks:
    """The last network of each chain at β = 1. `raw` is data.h5, and `stored` is the content of
    networks.h5."""

    def __init__(self, certifying: Certifying, raw: hdf5.Artifact, file: Path) -> None:
        """Read each chain's last weights and losses from `file`, the chains at β = 1."""
        self.certifying, self.raw = certifying, raw
        chains = hdf5.read(file, "chains", only=["draws", "last_weights"])
        if "last_weights" not in chains.arrays:
            raise GibbscertError(f"{file} holds no networks. Delete it and run again.")
        self.last = {name: series[-1] for name, series in chains.group("draws").items()}
        self.stored = network_of(certifying, raw, chains["last_weights"])

    def count_errors(self) -> list[int]:
        """Return each network's number of training errors, when it is loaded and called as a user
        would. A near tie counts as an error."""
        counts = []
        for weights, sampled in zip(
            self.stored["weights"], self.last["train_zero_one"], strict=True
        ):
            one = hdf5.Artifact({**self.stored.arrays, "weights": weights}, self.stored.meta)
            total = logits_as_loaded(self.certifying, one, self.raw, in_float64=True).totals()[
                ERROR
            ]
            counts.append(round(max(total["sum"], sampled * total["count"])))
        return counts

    def section(self, errors: list[int], source: str, works: Works) -> Drawn:
        """Return the certificate's section on the drawn networks. `source` says where the `works`
        that bound F came from."""
        setting = self.certifying.setting
        means = {name: float(values.mean()) for name, values in self.last.items()}
        return {
            "train": {
                ERROR: fmean(errors) / setting.n,
                "cross_entropy": means["train_cross_entropy"],
            },
            "test": {loss: means[f"test_{loss}"] for loss in LOSSES if f"test_{loss}" in means},
            "errors": errors,
            "potential": means["potential"],
            "free_energy": source,
            "works": list(works),
            "neg_log_z_upper": free_energy_limit(setting, works),
            "network_digest": hdf5.content_digest(self.stored.arrays, self.stored.meta),
        }
