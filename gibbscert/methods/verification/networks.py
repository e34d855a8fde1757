"""Count a stored network's errors again, by code that shares no sums with the stages."""

import math
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import log_softmax
from torch import nn

from gibbscert.base import hdf5
from gibbscert.certificate.schema import network_digest, network_kind
from gibbscert.certificate.sections import Losses, Tally
from gibbscert.data.numeric_targets import tolerances
from gibbscert.measures.decisions import Decisions
from gibbscert.methods.shared.final_check import MOST_CONFUSED
from gibbscert.methods.verification.evidence import Evidence
from gibbscert.nn.cross_entropy import NARROWEST
from gibbscert.nn.delivery import rules
from gibbscert.nn.delivery.network import CertifiedNetwork, assemble, in_blocks, without_first_steps
from gibbscert.nn.features.preprocessing import Preprocessing, has_encoder
from gibbscert.nn.networks import GIVEN

NEAR_TIE = 1e-3  # of a row's largest logit


@torch.no_grad()
def _logits(network: nn.Module, x: np.ndarray) -> list[np.ndarray]:
    """Return the network's logits in its stored precision, and also in float64 unless the module
    insists on float32."""

    def computed() -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):
            return torch.cat([network(b) for b in torch.from_numpy(x).split(1000)]).double().numpy()

    as_stored = computed()
    network.double()
    try:
        return [as_stored, computed()]
    except RuntimeError:
        return [as_stored]


class RowOutcomes:
    """The errors and losses of one network on each row."""

    def __init__(self, network: CertifiedNetwork, x: np.ndarray, y: np.ndarray) -> None:
        """Run the network on the rows `x`, in float32 and float64, and compare it with the labels
        `y`."""
        made, meta, self.y = np.stack(_logits(network, x)), network.description, y
        if meta["classes"]:
            self._of_classes(made[..., : len(meta["classes"])], y)  # had it not abstained
        else:
            self._of_numbers(made, y, meta["target"])

    def _of_numbers(self, values: np.ndarray, y: np.ndarray, target: Mapping[str, Any]) -> None:
        """Record each prediction's distance from its label and whether it is outside the tolerance.
        `surely_wrong` and `perhaps_wrong` decide a near tie each way."""
        widths = tolerances(y, target["tolerance"] or np.inf)
        margin = NEAR_TIE * (target["spread"] + np.abs(values[-1] - target["centre"]))
        self.wrong, self.distance = ~(np.abs(values - y) <= widths), np.abs(values[-1] - y)
        self.surely_wrong = self.distance > widths + margin
        self.perhaps_wrong = ~(self.distance < widths - margin)
        self._likelihood = 1 / (
            1 + (self.distance / widths.clip(NARROWEST * target["spread"])) ** 2
        )

    def _of_classes(self, logits: np.ndarray, y: np.ndarray) -> None:
        """Record each row's predicted class, whether it is wrong, and the probability of its label.
        `surely_wrong` and `perhaps_wrong` decide a near tie each way."""
        truth = np.arange(logits.shape[-1]) == y[:, None]
        lead = logits[-1][truth] - np.where(truth, -np.inf, logits[-1]).max(1)
        margin = NEAR_TIE * np.abs(np.nan_to_num(logits[-1], neginf=0)).max(1)
        self.predicted = logits[0].argmax(1)
        self.wrong = (logits.argmax(2) != y) | np.isnan(logits).any(2)  # in each computation
        self.surely_wrong, self.perhaps_wrong = lead < -margin, ~(lead > margin)
        self.undecided = ~(np.ptp(np.sort(logits[-1])[:, -2:], axis=1) > margin)
        self._likelihood = np.exp(log_softmax(logits[-1], 1)[truth])

    @property
    def error(self) -> float:
        return float(self.wrong.mean(1).max())

    def losses(self, p_min: float, floor: str) -> np.ndarray:
        p = self._likelihood
        q = np.maximum(p, p_min) if floor == "hard" else p_min + (1 - p_min) * p
        return np.asarray(np.nan_to_num(np.log(q) / math.log(p_min), nan=1))


class StoredNetwork:
    """A method's stored network. `prior` is the description of the file that it was built from."""

    def __init__(self, evidence: Evidence, method: str, prior: Mapping[str, Any]) -> None:
        """Read the network, and check it and any copy at the top of the folder against the
        certificate's digest."""
        self.evidence, self.findings, self.field = evidence, evidence.findings, f"methods.{method}"
        self.prior, self.config = prior, evidence.certificate["provenance"]["config"]
        self._features: dict[str, np.ndarray] = {}
        kind = network_kind(method)
        own = evidence.folder / method / f"{kind}.h5"
        self.network = hdf5.read(own, kind)
        handed_over = [evidence.top / "network.h5"] if evidence.delivered == method else []
        for file in filter(Path.is_file, (own, *handed_over)):
            network, stated = hdf5.read(file, kind), network_digest(evidence.certificate, method)
            found = hdf5.content_digest(network.arrays, network.meta)
            evidence.require_digest(file, found, stated, f"{self.field}.network_digest")

    def may_run(self) -> bool:
        """Return whether the network may be built and run, and add a finding if not. Importing a
        factory runs code, so all the files must name it and match their digests, unless the user
        names it."""
        evidence, named = self.evidence, self.network.meta["model"]["factory"]
        others = self.prior["model"]["factory"], self.config["model"]["factory"]
        trusted = named in (None, GIVEN) or (evidence.intact and others == (named, named))
        if evidence.factory:
            self.network.meta["model"]["factory"] = evidence.factory
        elif evidence.model is None and not trusted:
            self.findings.add(
                "The files disagree, so the factory that they name was not imported and the "
                "network was not run. If you trust it, name it with --factory."
            )
            return False
        return True

    def _encoded(self, x: np.ndarray) -> np.ndarray:
        """Return the encoder's features of raw rows, computed once for all the networks of a
        method."""
        meta, key = self.network.meta, hdf5.content_digest({"x": x})
        if key not in self._features:
            preprocessing = Preprocessing(meta["raw_shape"], meta["preprocessing"])
            self._features[key] = preprocessing(torch.from_numpy(x)).numpy()
        return self._features[key]

    def _assembled(self, weights: np.ndarray, x: np.ndarray) -> tuple[CertifiedNetwork, np.ndarray]:
        """Return the network with these weights, and its inputs. An encoder is applied to the rows
        beforehand and left out of the network, so that it runs only once."""
        stored = hdf5.Artifact({**self.network.arrays, "weights": weights}, self.network.meta)
        if has_encoder(stored.meta):
            x = self._encoded(x)
            stored = without_first_steps(stored, len(stored.meta["preprocessing"]), x)
        return assemble(stored, self.evidence.model), x

    def rows(self, weights: np.ndarray, x: np.ndarray, y: np.ndarray) -> RowOutcomes:
        return RowOutcomes(*self._assembled(weights, x), y)

    @torch.no_grad()
    def departures(self, x: np.ndarray, certified: Decisions) -> int:
        """Count the rows on which the network's answer is not one that the certified outcomes
        allow."""
        network, x = self._assembled(self.network["weights"], x)
        with warnings.catch_warnings(action="ignore"):
            blocks = [network.outputs(block) for block in torch.from_numpy(x).split(1000)]
        outputs = {name: torch.cat([each[name] for each in blocks]).numpy() for name in blocks[0]}
        return rules.departures(outputs, certified)

    def stray_scores(self, x: np.ndarray, certified: Decisions) -> int:
        """Return the number of rows whose stored score is not the network's, beyond rounding."""
        logits = in_blocks(*self._assembled(self.network["weights"], x)).detach().double()
        found, known = logits.softmax(1)[:, certified.rule["positive"]].numpy(), certified.outputs
        low, high = known.band(known.score)
        return int((~((low <= found) & (found <= high)) & np.isfinite(low)).sum())

    def check_uncertified(self, field: str, stated: Losses, each: list[RowOutcomes]) -> None:
        """Check a stated error that enters no bound. It may differ by the rows that nearly tie."""
        if "mean_error" in stated:
            found = float(np.mean([rows.distance for rows in each]))
            self.findings.same(f"{field}.mean_error", stated["mean_error"], found, NEAR_TIE * found)
        if "mean_error" in stated and not self.network.meta["target"]["tolerance"]:
            return
        least = np.mean([rows.surely_wrong.mean() for rows in each])
        most = np.mean([rows.perhaps_wrong.mean() for rows in each])
        if not least - 1e-12 <= stated["zero_one"] <= most + 1e-12:
            found = float(np.mean([rows.error for rows in each]))
            self.findings.differs(f"{field}.zero_one", stated["zero_one"], found)

    def check_tally(self, stated: Tally, rows: RowOutcomes) -> None:
        """Check the stated counts by class against the network's own, allowing for rows that nearly
        tie."""
        classes, field = len(self.network.meta["classes"]), f"{self.field}.classes"

        def counts(labels: np.ndarray) -> np.ndarray:
            return np.bincount(labels, minlength=classes)

        self.findings.compare(f"{field}.rows", stated["rows"], counts(rows.y).tolist())
        errors = np.max([counts(rows.y[wrong]) for wrong in rows.wrong], 0)
        if (stated["errors"] < errors).any():  # they are higher if rows nearly tie
            self.findings.differs(f"{field}.errors", stated["errors"], errors.tolist())
        found: dict[str, Any] = {"predicted": (stated["predicted"], counts(rows.predicted))}
        kept = (stated["confusion"] is not None) == (classes <= MOST_CONFUSED)
        self.findings.require(kept, f"{field}.confusion: it is missing, or is one too many")
        if stated["confusion"] is not None:
            matrix = np.array([counts(rows.predicted[rows.y == k]) for k in range(classes)])
            found["confusion"] = stated["confusion"], matrix
        for name, (said, counted) in found.items():
            if np.abs(said - counted).sum() > 2 * rows.undecided.sum():
                self.findings.differs(f"{field}.{name}", said, counted.tolist())
