"""An audit of an annealed certificate.

It shares no arithmetic with the code that made the certificate: losses, work and both bounds are
computed here again, in a few lines each.
"""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.optimize import brentq
from scipy.special import log_softmax, rel_entr
from torch import nn

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.files import read_json
from gibbscert.deploy import annealed_folder, assemble

CANNOT_CHECK = (
    "that the rows are independent draws from the distribution that the network will meet",
    "that prior, preprocessing, settings, seed and δ were chosen without looking at these rows",
    "that no other run was tried and discarded",
    "that the path started at a prior draw and moved as its trace says: C is summed again from "
    "the trace, and the path is not replayed, so files that were all forged to agree would pass",
    "the gibbs and mfvi entries",
)


def _kl_inverse(q: float, budget: float) -> float:
    def excess(p: float) -> float:
        return float(rel_entr(q, p) + rel_entr(1 - q, 1 - p)) - budget

    top = 1 - 1e-15
    return 1.0 if q >= top or excess(top) <= 0 else float(brentq(excess, q, top, xtol=1e-14))


class _Audit:
    def __init__(self, folder: Path, model: nn.Module | None) -> None:
        self.folder, self.model = folder, model
        self.differences: list[str] = []
        self.certificate = read_json(folder / "certificate.json")
        self.section = self.certificate["methods"]["annealed"]
        self.config = self.certificate["provenance"]["config"]
        self.network = hdf5.read(folder / "network.h5", "network")
        self.data = self.read("data", folder.parent / "data.h5", "data")
        self.prior = self.read("prior", folder.parent / "prior.h5", "prior")
        self.pilot = self.read("pilot", folder / "pilot.h5", "pilot")
        self.paths = [
            self.read(f"path_{k}", folder / "paths" / f"path_{k}.h5", "path")
            for k in range(self.section["paths"])
        ]
        self.n = len(self.data["train/y"])

    def require(self, holds: object, difference: str) -> None:
        if not holds and difference not in self.differences:
            self.differences.append(difference)

    def same(self, what: str, stated: float, found: float, tolerance: float = 1e-9) -> None:
        difference = f"{what}: stated {stated:.10g}, recomputed {found:.10g}"
        self.require(abs(stated - found) <= tolerance, difference)

    def read(self, stage: str, path: Path, kind: str) -> hdf5.Artifact:
        artifact, provenance = hdf5.read(path, kind), self.certificate["provenance"]
        meta = {key: value for key, value in artifact.meta.items() if key != "provenance"}
        stated = (
            provenance["stages"][stage]["digest"] if kind != "data" else provenance["data_digest"]
        )
        unchanged = hdf5.content_digest(artifact.arrays, meta) == stated
        self.require(unchanged, f"{kind}: {path} is not the file that was certified")
        return artifact

    @torch.no_grad()
    def losses(self, weights: np.ndarray) -> dict[str, float]:
        stored = hdf5.Artifact({**self.network.arrays, "weights": weights}, self.network.meta)
        network, y = assemble(stored, self.model).double(), self.data["train/y"]
        blocks = torch.from_numpy(self.data["train/x"]).split(1000)
        try:
            logits = np.concatenate([network(block).numpy() for block in blocks])
        except RuntimeError:  # a module that insists on float32
            logits = np.concatenate([network.float()(block).double().numpy() for block in blocks])
        p, loss = np.exp(log_softmax(logits, 1)[np.arange(self.n), y]), self.config["loss"]
        floor = loss["p_min"]
        q = np.maximum(p, floor) if loss["floor"] == "hard" else floor + (1 - floor) * p
        wrong = (logits.argmax(1) != y) | np.isnan(logits).any(1)
        return {"zero_one": wrong.mean(), "cross_entropy": np.log(q).mean() / math.log(floor)}

    def point(self, number: int, checkpoint: int, weights: np.ndarray | None) -> dict[str, float]:
        """Losses, β and C of one path at one checkpoint.

        C is the sum of the kicks' contributions, or Σ β_j·(U_{j-1} - U_j) on a Metropolised path.
        """
        path = self.paths[number]
        step, kept = path["checkpoints/step"][checkpoint], path["checkpoints/weights"][checkpoint]
        if weights is not None:
            self.require(np.array_equal(weights, kept), "network: it is not the one on the path")
        planned = self.pilot["plan/checkpoints"][checkpoint] == step
        self.require(planned, f"path {number}: its checkpoints are not the pilot's")
        trace = path.group("trace")
        planned = np.array_equal(trace["beta"], self.pilot["plan/betas"][: len(trace["beta"])])
        self.require(planned, f"trace of path {number}: its βs are not the pilot's")
        beta, losses = trace["beta"][: step + 1], self.losses(kept if weights is None else weights)
        if "plan/friction" in self.pilot.arrays:
            complexity = math.fsum(trace["kick"][1 : step + 1])
        else:
            u = trace["potential"][: step + 1]
            potential = self.n * self.config["lambda"] * losses["cross_entropy"]
            what = f"U at the end of path {number}'s trace"
            self.same(what, u[-1], potential, 0.01 + 1e-5 * potential)
            complexity = math.fsum(beta[1:] * -np.diff(u))
        return {**losses, "beta": trace["beta"][step], "complexity": complexity}

    def entry(self, entry: Mapping[str, Any], found: Mapping[str, float], cost: float) -> None:
        name = " ".join(
            filter(None, (entry.get("variant"), entry["loss"], entry["bound"], "bound"))
        )
        risk, delta = found[entry["loss"]], self.certificate["delta"]
        budget = (found["complexity"] + math.log(2 * math.sqrt(self.n) / delta) + cost) / self.n
        if not budget > 0:
            self.require(False, f"{name}: the complexity is impossibly low")
            return
        value = _kl_inverse(risk, budget)
        if entry["bound"] == "lambda":
            lam = entry["lambda"]
            value = min(1, (risk + budget / lam) / (1 - lam / 2)) if 0 < lam < 2 else math.inf
        self.same(name, entry["value"], value, 1e-8)
        self.same(f"{name}, risk", entry["risk"], risk, 1e-8)
        self.same(f"{name}, complexity", entry["divergence"], found["complexity"], 1e-5)
        self.same(f"{name}, selection cost", entry["selection_cost"], cost)

    def variant(self, variant: str | None) -> None:
        stated = self.section[variant] if variant else self.section
        entries = [e for e in self.certificate["certificates"] if e.get("variant") == variant]
        if stated is None:
            self.require(not entries, f"bound: {variant} has entries, though its paths were lost")
            return
        paths, checkpoints = len(self.paths), len(self.pilot["plan/checkpoints"])
        choices = {None: paths * checkpoints, "beta_1": paths, "randomised": checkpoints}[variant]
        cost = math.log(choices * self.prior.meta["candidates"] * self.config["candidates"])
        numbers = range(paths) if variant == "randomised" else [stated["path"]]
        weights = None if variant else self.network["weights"]
        points = [self.point(number, stated["checkpoint"], weights) for number in numbers]
        found = {key: float(np.mean([point[key] for point in points])) for key in points[0]}
        name = f"{variant} " if variant else ""
        self.same(f"{name}train error", stated["train"]["zero_one"], found["zero_one"])
        self.same(
            f"{name}train loss", stated["train"]["cross_entropy"], found["cross_entropy"], 1e-8
        )
        self.same(f"{name}complexity", stated["complexity"], found["complexity"], 1e-5)
        self.same(f"{name}selection cost", stated["selection_cost"], cost)
        self.same(f"{name}β", 1.0 if variant == "beta_1" else stated["beta"], found["beta"])
        for entry in entries:
            self.entry(entry, found, cost)

    def copies(self, files: Sequence[Path]) -> None:
        """The combined certificates must say what the annealed one says."""

        def claims(certificate: Mapping[str, Any]) -> object:
            entries = [e for e in certificate["certificates"] if e["method"] == "annealed"]
            return (
                certificate["n"],
                certificate["delta"],
                entries,
                certificate["methods"]["annealed"],
            )

        for file in filter(Path.is_file, files):
            other = read_json(file)
            if any(entry["method"] == "annealed" for entry in other["certificates"]):
                agrees = claims(other) == claims(self.certificate)
                self.require(agrees, f"bound: {file} differs from annealed/certificate.json")

    def run(self, top: Path) -> list[str]:
        self.same("n", self.certificate["n"], self.n)
        for file in filter(Path.is_file, (self.folder / "network.h5", top / "network.h5")):
            network = hdf5.read(file, "network")
            digest = hdf5.content_digest(network.arrays, network.meta)
            self.require(digest == self.section["network_digest"], f"network: {file} was altered")

        variants = (None, "beta_1", "randomised")
        for entry in self.certificate["certificates"]:
            self.require(entry.get("variant") in variants, "bound: an entry has an unknown variant")
        for variant in variants:
            self.variant(variant)
        self.copies([self.folder.parent / "certificate.json", top / "certificate.json"])
        return self.differences


def verify(path: Path, model: nn.Module | None = None) -> list[str]:
    """What differs between the certificate in `path` and the files beside it; empty if nothing."""
    try:
        return _Audit(annealed_folder(path), model).run(path)
    except (KeyError, IndexError, TypeError, ValueError, ZeroDivisionError) as error:
        return [f"a field is missing or malformed ({type(error).__name__}: {error})"]
