"""Check the annealed certificate against the stored networks and the paths' traces."""

import math

import numpy as np

from gibbscert.base import hdf5
from gibbscert.bounds.betting import betting_upper
from gibbscert.certificate import older, sums
from gibbscert.certificate.claims import Claim, loss_of, overall
from gibbscert.certificate.schema import Certificate, model_claims
from gibbscert.certificate.sections import Predictor
from gibbscert.certificate.views import as_statement
from gibbscert.measures.errors import CLIPS
from gibbscert.methods.annealed.certify import Paths
from gibbscert.methods.annealed.spec import AnnealedPilot, CertifiedPath, CertifyAnnealed
from gibbscert.methods.shared.spec import Data, PriorStage
from gibbscert.methods.verification import replay
from gibbscert.methods.verification.evidence import Evidence
from gibbscert.methods.verification.latents import Latents
from gibbscert.methods.verification.networks import NEAR_TIE, RowOutcomes, StoredNetwork


class _Networks:
    """A check of the stated losses and complexities, by code that shares no sums with the
    stages."""

    def __init__(self, evidence: Evidence) -> None:
        """Read the rows, the prior, the pilot and the paths, and check each one's digest."""
        self.findings, self.section = evidence.findings, evidence.certificate["methods"]["annealed"]
        self.config = evidence.certificate["provenance"]["config"]
        self.data, self.prior = evidence.read(Data, "data"), evidence.read(PriorStage, "prior")
        self.pilot, numbers = (
            evidence.read(AnnealedPilot, "pilot"),
            range(self.config["anneal"]["paths"]),
        )
        self.paths = [evidence.read(CertifiedPath, "path", number=k) for k in numbers]
        self.claims = model_claims(evidence.certificate)
        self.checked = StoredNetwork(evidence, "annealed", self.prior.meta)
        self.latents = Latents(self.checked, self.prior)

    def _rows(self, weights: np.ndarray, part: str) -> RowOutcomes:
        return self.checked.rows(weights, self.data[f"{part}/x"], self.data[f"{part}/y"])

    def _potential(self, rows: RowOutcomes) -> float:
        """Return the path's potential U at one network, with the path's own floor on probabilities
        and its class weights, if it has them."""
        loss = self.config["loss"]
        losses = rows.losses(**loss)
        if p_min := self.prior.meta.get("path_p_min"):
            losses = rows.losses(p_min, "soft") * math.log(p_min) / math.log(loss["p_min"])
        if self.config.get("balance"):
            by_class = [losses[rows.y == k].mean() for k in np.unique(rows.y)]
            return float(self.config["lambda"] * len(losses) * np.mean(by_class))
        return float(self.config["lambda"] * losses.sum())

    def _complexity(self, number: int, checkpoint: int, rows: RowOutcomes) -> float:
        """Return the complexity C at a checkpoint, summed again from the trace. It is the sum of
        the kicks' contributions on a Langevin path, and Σ β_j·(U_{j-1} - U_j) on a Metropolised
        one."""
        path, plan, require = self.paths[number], self.pilot.group("plan"), self.findings.require
        step, trace = path["checkpoints/step"][checkpoint], path.group("trace")
        planned = np.array_equal(trace["beta"], plan["betas"][: len(trace["beta"])])
        require(planned, f"path {number}: its βs are not the pilot's")
        require(plan["checkpoints"][checkpoint] == step, f"path {number}: an unplanned checkpoint")
        if "friction" in plan:
            return math.fsum(trace["kick"][1 : step + 1])
        u = trace["potential"][: step + 1]
        potential = self._potential(rows)
        what = f"U at the end of path {number}'s trace"
        self.findings.same(what, u[-1], potential, 0.01 + 1e-5 * potential)
        return math.fsum(trace["beta"][1 : step + 1] * -np.diff(u))

    def _check_mean_error(self, rows: RowOutcomes) -> None:
        """Check the bound on a regression's mean error. The stated one may be a little higher,
        since it allows for rounding."""
        [stated] = overall(self.claims, "mean_error")
        clip, field, share = stated["clip"], "claims[mean_error]", stated["delta"]
        chosen = self.config["clip"] is None
        allowed = clip in CLIPS if chosen else clip == self.config["clip"]
        self.findings.require(
            allowed, f"{field}.clip: it is not among those that the union bound covers"
        )
        cost = self.section["selection_cost"] + chosen * math.log(len(CLIPS))
        losses = np.nan_to_num(rows.distance / clip, nan=1).clip(0, 1)
        found = clip * betting_upper(
            losses, max(0, self.section["complexity"]) + cost - math.log(share)
        )
        slack = NEAR_TIE * (self.data.meta["target"]["spread"] + clip)
        value = stated["value"] or 0.0
        if not found * (1 - 1e-9) <= value <= found + slack:
            self.findings.differs(f"{field}.value", value, found)
        self.findings.same(f"{field}.sum", stated["sum"], losses.sum(), slack / clip * len(losses))
        inputs = {
            "selection_cost": cost,
            "divergence": self.section["complexity"],
            "count": len(losses),
        }
        self.findings.compare(field, {k: v for k, v in stated.items() if k in inputs}, inputs)

    def _check_predictor(self, field: str, stated: Predictor, share: float) -> None:
        """Check a predictor's losses, complexity and selection cost. `share` is its fraction of the
        δ that each candidate prior gets."""
        findings, numbers = self.findings, range(len(self.paths))
        chosen = [stated["path"]] if "path" in stated else list(numbers)
        weights = [self.paths[k]["checkpoints/weights"][stated["checkpoint"]] for k in chosen]
        if stated is self.section:
            on_path = np.array_equal(self.checked.network["weights"], weights[0])
            findings.require(on_path, "annealed/network.h5: it is not the network on the path")
            weights = [self.checked.network["weights"]]
        each = [self._rows(w, "train") for w in weights]
        error = float(np.mean([rows.error for rows in each]))
        if stated["train"]["zero_one"] < error - 1e-12:  # it is higher if rows nearly tie
            what = f"{field}.train.zero_one, the train error"
            findings.differs(what, stated["train"]["zero_one"], error)
        if stated is self.section and "classes" in self.section:
            self.checked.check_tally(self.section["classes"], each[0])
        elif stated is self.section and not self.data.meta["classes"]:
            self._check_mean_error(each[0])
        loss = float(np.mean([rows.losses(**self.config["loss"]) for rows in each]))
        slack = 1e-6 if self.data.meta["classes"] else 1e-4  # paths hold labels in float32
        findings.same(f"{field}.train.cross_entropy", stated["train"]["cross_entropy"], loss, slack)
        if "test/y" in self.data.arrays:
            tested = [self._rows(w, "test") for w in weights]
            self.checked.check_uncertified(f"{field}.test", stated["test"], tested)
        complexities = [
            self._complexity(number, stated["checkpoint"], rows)
            for number, rows in zip(chosen, each, strict=True)
        ]
        findings.same(
            f"{field}.complexity", stated["complexity"], float(np.mean(complexities)), 1e-5
        )
        cost = math.log(self.prior.meta["candidates"] * self.config["candidates"]) - math.log(share)
        findings.same(f"{field}.selection_cost", stated["selection_cost"], cost)

    def check(self) -> None:
        """Check the best network, the one at β = 1 and the randomised predictor."""
        if not self.checked.may_run():
            return
        section, paths, planned = self.section, len(self.paths), len(self.pilot["plan/checkpoints"])
        shares = self.pilot.arrays.get("shares", np.full(planned, 1 / planned))
        self.findings.same("The sum of the pilot's shares of δ", shares.sum(), 1.0)
        for number, kept in enumerate(path.group("checkpoints") for path in self.paths):
            if kept:
                self.latents.check(f"path {number}", kept.get("latent"), kept["weights"])
        self._check_predictor("methods.annealed", section, shares[section["checkpoint"]] / paths)
        if section["beta_1"]:
            self._check_predictor("methods.annealed.beta_1", section["beta_1"], 1 / paths)
        if randomised := section["randomised"]:
            share = shares[randomised["checkpoint"]]
            self._check_predictor("methods.annealed.randomised", randomised, share)


def limits_of(claim: Claim, certificate: Certificate) -> sums.Limits | None:
    """Return the inputs of an annealed claim, as the certificate's section gives them."""
    section = certificate["methods"]["annealed"]
    if "class" in claim:
        rows, error = sums.of_class(claim, certificate, section["classes"])
        cost = section["selection_cost"] + math.log(len(section["classes"]["rows"]))
        return sums.Limits(error, section["complexity"], rows, cost)
    predictors = {None: section, "beta_1": section["beta_1"], "randomised": section["randomised"]}
    if not (predictor := predictors[claim.get("variant")]):
        return None
    error, cost = predictor["train"][loss_of(claim)], predictor["selection_cost"]
    return sums.Limits(error, predictor["complexity"], selection_cost=cost)


def _replay(evidence: Evidence) -> None:
    """Make the certificate anew from the stored paths, and compare it with the stated one."""
    certificate, findings = evidence.certificate, evidence.findings
    traits = older.traits_of(certificate)
    numbers = range(certificate["provenance"]["config"]["anneal"]["paths"])
    files = CertifyAnnealed.Inputs(
        **replay.network_files(evidence),
        data=evidence.file(Data),
        pilot=evidence.file(AnnealedPilot),
        paths=[evidence.file(CertifiedPath, number=k) for k in numbers],
    )
    paths = Paths(replay.job_of(certificate, files))
    for recount in certificate["methods"]["annealed"].get("recounted", []):
        paths.recount(**recount)
    network = paths.network(hdf5.read(files.data, "data", skip=["test"]))
    if not traits.sizes_rows:
        del network.meta["row_sizes"]
    stored = hdf5.read(evidence.folder / "annealed" / "network.h5", "network")
    findings.compare("annealed/network.h5: ", stored.meta, network.meta)
    tally = certificate["methods"]["annealed"].get("classes")
    mean_error = next(map(as_statement, overall(model_claims(certificate), "mean_error")), None)
    wanted = (
        traits.tallies_classes and bool(network.meta["classes"]),
        not network.meta["classes"],
    )
    complete = (bool(tally), bool(mean_error)) == wanted
    findings.require(complete, "methods.annealed.classes or the mean error is missing")
    made = paths.content(network, tally, mean_error)
    replay.compare_anew(evidence.stated, made, CertifyAnnealed.name, findings)


CHECKS = (lambda evidence: _Networks(evidence).check(), _replay)
