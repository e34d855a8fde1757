"""The annealed figures, against the networks and traces."""

import math
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import log_softmax
from torch import nn

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.certificate import Certificate
from gibbscert.bounds.entries import Entry
from gibbscert.bounds.sections import Predictor
from gibbscert.checking import replay, sums
from gibbscert.checking.evidence import Evidence
from gibbscert.methods.annealed.certify import Paths
from gibbscert.methods.annealed.spec import CertifiedPath, Certify, Pilot
from gibbscert.models.certified import assemble
from gibbscert.models.networks import GIVEN
from gibbscert.stages.spec import Data, Prior

NEAR_TIE = 1e-3  # of a row's largest logit


class _Scores(NamedTuple):
    wrong: float  # as delivered, or in float64
    surely_wrong: float
    perhaps_wrong: float
    cross_entropy: float


@torch.no_grad()
def _logits(network: nn.Module, x: np.ndarray) -> list[np.ndarray]:
    """As delivered, and in float64 unless the module insists on float32."""

    def computed() -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):
            return torch.cat([network(b) for b in torch.from_numpy(x).split(1000)]).double().numpy()

    delivered = computed()
    network.double()
    try:
        return [delivered, computed()]
    except RuntimeError:
        return [delivered]


class _Networks:
    """Losses and complexities, by code that shares no sums with the stages."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.findings = evidence, evidence.findings
        self.section = section = evidence.certificate["methods"]["annealed"]
        self.config = evidence.certificate["provenance"]["config"]
        self.data, self.prior = evidence.read(Data, "data"), evidence.read(Prior, "prior")
        self.pilot, numbers = evidence.read(Pilot, "pilot"), range(self.config["anneal"]["paths"])
        self.paths = [evidence.read(CertifiedPath, "path", number=k) for k in numbers]
        own = evidence.folder / "annealed" / "network.h5"
        self.network = hdf5.read(own, "network")
        for file in filter(Path.is_file, (own, evidence.top / "network.h5")):
            network, field = hdf5.read(file, "network"), "methods.annealed.network_digest"
            found = hdf5.content_digest(network.arrays, network.meta)
            evidence.require_digest(file, found, section["network_digest"], field)

    def _trusts_factory(self) -> bool:
        """Importing one runs code, so all the files must name it, and match their digests."""
        named = self.network.meta["model"]["factory"]
        others = self.prior.meta["model"]["factory"], self.config["model"]["factory"]
        return named in (None, GIVEN) or (self.evidence.intact and others == (named, named))

    def _scores(self, weights: np.ndarray, part: str) -> _Scores:
        stored = hdf5.Artifact({**self.network.arrays, "weights": weights}, self.network.meta)
        logits = np.stack(_logits(assemble(stored, self.evidence.model), self.data[f"{part}/x"]))
        y, loss = self.data[f"{part}/y"], self.config["loss"]
        truth = np.arange(logits.shape[-1]) == y[:, None]
        lead = logits[-1][truth] - np.where(truth, -np.inf, logits[-1]).max(1)
        margin = NEAR_TIE * np.abs(np.nan_to_num(logits[-1], neginf=0)).max(1)
        p, floor = np.exp(log_softmax(logits[-1], 1)[truth]), loss["p_min"]
        q = np.maximum(p, floor) if loss["floor"] == "hard" else floor + (1 - floor) * p
        return _Scores(
            wrong=((logits.argmax(2) != y) | np.isnan(logits).any(2)).mean(1).max(),
            surely_wrong=(lead < -margin).mean(),
            perhaps_wrong=(~(lead > margin)).mean(),
            cross_entropy=np.nan_to_num(np.log(q) / math.log(floor), nan=1).mean(),
        )

    def _complexity(self, number: int, checkpoint: int, loss: float) -> float:
        """The sum of the kicks' contributions, or Σ β_j·(U_{j-1} - U_j) on a Metropolised path."""
        path, plan, require = self.paths[number], self.pilot.group("plan"), self.findings.require
        step, trace = path["checkpoints/step"][checkpoint], path.group("trace")
        planned = np.array_equal(trace["beta"], plan["betas"][: len(trace["beta"])])
        require(planned, f"path {number}: its βs are not the pilot's")
        require(plan["checkpoints"][checkpoint] == step, f"path {number}: an unplanned checkpoint")
        if "friction" in plan:
            return math.fsum(trace["kick"][1 : step + 1])
        u = trace["potential"][: step + 1]
        potential = len(self.data["train/y"]) * self.config["lambda"] * loss
        what = f"U at the end of path {number}'s trace"
        self.findings.same(what, u[-1], potential, 0.01 + 1e-5 * potential)
        return math.fsum(trace["beta"][1 : step + 1] * -np.diff(u))

    def _check_predictor(self, field: str, stated: Predictor, choices: int) -> None:
        findings, numbers = self.findings, range(len(self.paths))
        chosen = [stated["path"]] if "path" in stated else list(numbers)
        weights = [self.paths[k]["checkpoints/weights"][stated["checkpoint"]] for k in chosen]
        if stated is self.section:
            on_path = np.array_equal(self.network["weights"], weights[0])
            findings.require(on_path, "annealed/network.h5: it is not the network on the path")
            weights = [self.network["weights"]]
        each = [self._scores(w, "train") for w in weights]
        train = _Scores(*np.mean(each, 0))
        if stated["train"]["zero_one"] < train.wrong - 1e-12:  # it is higher if rows nearly tie
            error = f"{field}.train.zero_one, the train error"
            findings.differs(error, stated["train"]["zero_one"], train.wrong)
        loss = stated["train"]["cross_entropy"]
        findings.same(f"{field}.train.cross_entropy", loss, train.cross_entropy, 1e-6)
        if "test/y" in self.data.arrays:
            test = _Scores(*np.mean([self._scores(w, "test") for w in weights], 0))
            if (
                not test.surely_wrong - 1e-12
                <= stated["test"]["zero_one"]
                <= test.perhaps_wrong + 1e-12
            ):
                findings.differs(f"{field}.test.zero_one", stated["test"]["zero_one"], test.wrong)
        complexities = [
            self._complexity(number, stated["checkpoint"], scores.cross_entropy)
            for number, scores in zip(chosen, each, strict=True)
        ]
        findings.same(
            f"{field}.complexity", stated["complexity"], float(np.mean(complexities)), 1e-5
        )
        cost = math.log(choices * self.prior.meta["candidates"] * self.config["candidates"])
        findings.same(f"{field}.selection_cost", stated["selection_cost"], cost)

    def check(self) -> None:
        if self.evidence.factory:
            self.network.meta["model"]["factory"] = self.evidence.factory
        elif self.evidence.model is None and not self._trusts_factory():
            self.findings.add(
                "The files disagree, so the factory that they name was not imported and the "
                "network was not run. If you trust it, name it with --factory."
            )
            return
        section, paths, planned = self.section, len(self.paths), len(self.pilot["plan/checkpoints"])
        self._check_predictor("methods.annealed", section, paths * planned)
        if section["beta_1"]:
            self._check_predictor("methods.annealed.beta_1", section["beta_1"], paths)
        if section["randomised"]:
            self._check_predictor("methods.annealed.randomised", section["randomised"], planned)


def limits_of(entry: Entry, certificate: Certificate) -> sums.Limits | None:
    section = certificate["methods"]["annealed"]
    predictors = {None: section, "beta_1": section["beta_1"], "randomised": section["randomised"]}
    if not (predictor := predictors[entry.get("variant")]):
        return None
    return sums.Limits(predictor["train"][entry["loss"]], predictor["complexity"])


def _replay(evidence: Evidence) -> None:
    certificate, findings = evidence.certificate, evidence.findings
    numbers = range(certificate["provenance"]["config"]["anneal"]["paths"])
    files = Certify.Inputs(
        **replay.network_files(evidence),
        data=evidence.file(Data),
        pilot=evidence.file(Pilot),
        paths=[evidence.file(CertifiedPath, number=k) for k in numbers],
    )
    paths = Paths(replay.job_of(certificate, files))
    for recount in certificate["methods"]["annealed"].get("recounted", []):
        paths.recount(**recount)
    network = paths.network(hdf5.read(files.data, "data", skip=["test"]))
    if certificate["format"] == 1:
        del network.meta["row_sizes"]
    stored = hdf5.read(evidence.folder / "annealed" / "network.h5", "network")
    findings.compare("annealed/network.h5: ", stored.meta, network.meta)
    replay.compare_anew(evidence.stated, paths.content(network), Certify.name, findings)


CHECKS = (lambda evidence: _Networks(evidence).check(), _replay)
