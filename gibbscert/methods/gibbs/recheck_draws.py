"""Check the drawn networks and the sums over draws. Of the stages' code it shares only the choice
of the thinned draws."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gibbscert.certificate import older, sums
from gibbscert.certificate.claims import loss_of
from gibbscert.certificate.schema import claims_of
from gibbscert.methods.gibbs.spec import Chains, Forward, GibbsPilot
from gibbscert.methods.shared.spec import Data, PriorStage
from gibbscert.methods.verification.evidence import Evidence
from gibbscert.methods.verification.latents import Latents
from gibbscert.methods.verification.networks import RowOutcomes, StoredNetwork
from gibbscert.sampling.convergence import thinned_chains

FIELD, WHOLE = "methods.gibbs.drawn", "methods.gibbs.range_once"


def _betting_limit(draws: np.ndarray, most: float, alpha: float) -> float:
    """Return the upper limit of the mean of draws [chains, draws] that never exceed `most`."""
    first, rest = draws[:, 0], draws[:, 1:].ravel()
    if not len(rest):
        return most
    by_spread = first.std() * math.sqrt(len(rest) / (2 * math.log(1 / alpha)))
    unit = max((most - first.mean()) / 0.99, by_spread) or 1.0
    evidence = math.log(1 / alpha) - np.log(1 - (rest - first.mean()) / unit).sum()
    return float(first.mean() + unit * evidence / len(rest))


class DrawsRecheck:
    """The checks of a Gibbs certificate that read the chains' draws and run the stored networks."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.findings = evidence, evidence.findings
        self.gibbs = evidence.certificate["methods"]["gibbs"]
        self.config = evidence.certificate["provenance"]["config"]
        self.data, prior = evidence.read(Data, "data"), evidence.read(PriorStage, "prior")
        self.checked = StoredNetwork(evidence, "gibbs", prior.meta)
        self.latents = Latents(self.checked, prior)

    def _rows(self, weights: np.ndarray, part: str) -> RowOutcomes:
        return self.checked.rows(weights, self.data[f"{part}/x"], self.data[f"{part}/y"])

    def _potential(self, rows: RowOutcomes) -> float:
        return float(self.config["lambda"] * rows.losses(**self.config["loss"]).sum())

    def _same_nats(self, field: str, stated: float, found: float) -> None:
        """Compare two figures in nats, with a tolerance for a sampler's U, which is in float32."""
        self.findings.same(field, stated, found, 0.01 + 1e-5 * abs(found))

    def _networks(self) -> None:
        """Check that the stored networks are the chains' last draws, and have the stated losses."""
        drawn, weights = self.gibbs["drawn"], self.checked.network["weights"]
        last = self.evidence.open(Chains, "chains", only=["last_weights", "last_latent"], beta=1.0)
        same = np.array_equal(weights, last["last_weights"])
        self.findings.require(same, "gibbs/networks.h5: these are not the chains' last draws")
        self.latents.check("gibbs/networks.h5", last.arrays.get("last_latent"), weights)
        each = [self._rows(one, "train") for one in weights]
        counted = [int(rows.wrong.sum(1).max()) for rows in each]
        # The stated counts are higher if rows nearly tie.
        if len(counted) != len(drawn["errors"]) or np.less(drawn["errors"], counted).any():
            self.findings.differs(f"{FIELD}.errors", drawn["errors"], counted)
        potential = float(np.mean([self._potential(rows) for rows in each]))
        self._same_nats(f"{FIELD}.potential", drawn["potential"], potential)
        loss = potential / (self.config["lambda"] * len(each[0].y))
        self.findings.same(
            f"{FIELD}.train.cross_entropy", drawn["train"]["cross_entropy"], loss, 1e-5
        )
        if "test/y" in self.data.arrays:
            tested = [self._rows(one, "test") for one in weights]
            self.checked.check_uncertified(f"{FIELD}.test", drawn["test"], tested)

    def _forward_paths(self) -> None:
        """Check that each forward path followed the pilot's plan, and sum its work again."""
        plan = self.evidence.read(GibbsPilot, "pilot")["plan/betas"]
        works = self.gibbs["drawn"]["works"]
        self.findings.compare(f"{FIELD}.works", len(works), self.config["free_energy"]["paths"])
        for number, stated in enumerate(works):
            path = self.evidence.read(Forward, "work", number=number)
            whole = np.array_equal(path["trace/beta"], plan[1:]) and plan[-1] == 1
            whole = whole and len(path["trace/kick"]) == len(plan) - 1
            self.findings.require(whole, f"forward path {number}: its steps are not the pilot's")
            if stated is not None:
                end = self._potential(self._rows(path["weights"], "train"))
                work = math.fsum(path["trace/kick"]) + end
                self._same_nats(f"{FIELD}.works[{number}]", stated, work)

    def _stepping_stones(self) -> None:
        """Recompute each chain's stepping-stone estimate of the free energy from its draws, and
        compare it with the stated one."""
        betas, works = [node["beta"] for node in self.gibbs["nodes"]], 0.0
        for beta, width in zip(betas, np.diff(betas), strict=False):
            u = self.evidence.open(Chains, "chains", only=["draws"], beta=beta)["draws/potential"]
            works += width * u.min(0) - np.log(np.exp(-width * (u - u.min(0))).mean(0))
        stated, found = self.gibbs["stepping_stones"]["works"], np.asarray(works).tolist()
        self.findings.compare("methods.gibbs.stepping_stones.works", stated, found)
        if self.config["free_energy"]["bound"] == "stepping_stones":
            self.findings.compare(f"{FIELD}.works", self.gibbs["drawn"]["works"], found)

    def _whole_posterior(self) -> None:
        """Recompute the betting limits of the training loss and of the mean U from the draws at β =
        1."""
        certificate, stated = self.evidence.certificate, self.gibbs["range_once"]
        draws = self.evidence.open(Chains, "chains", only=["draws"], beta=1.0).group("draws")
        last: Mapping[str, Any] = self.gibbs["nodes"][-1]
        for claim in claims_of(certificate):
            if claim.get("variant") != "range_once":
                continue
            loss, alpha = loss_of(claim), sums.alphas(claim, certificate)
            thinned = {
                name: thinned_chains(draws[f"train_{name}"].T, last[name]["m"])
                for name in (loss, "cross_entropy")
            }
            risk = min(1.0, _betting_limit(thinned[loss], 1.0, alpha["risk"]))
            self.findings.same(f"{WHOLE}.risk_upper.{loss}", stated["risk_upper"][loss], risk, 1e-8)
            least = max(0.0, -_betting_limit(-thinned["cross_entropy"], 0.0, alpha["potential"]))
            potential = certificate["n"] * self.config["lambda"] * least
            self._same_nats(f"{WHOLE}.potential_lower", stated["potential_lower"], potential)

    def check(self) -> None:
        """Run each check that applies to this certificate, and add what differs to the findings."""
        self._stepping_stones()
        if older.traits_of(self.evidence.certificate).bounds_kl_by_paths:
            self._whole_posterior()
        if self.checked.may_run():
            self._networks()
            if self.config["free_energy"]["bound"] == "paths":
                self._forward_paths()
