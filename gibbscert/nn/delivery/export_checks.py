"""Choose the rows on which an exported file is checked, and judge its answers on them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch

from gibbscert.auditing import sample as samples
from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.base.streams import Streams
from gibbscert.certificate.claims import risk_of
from gibbscert.certificate.folders import evidence_of
from gibbscert.certificate.schema import Certificate, delivered_by
from gibbscert.config.methods import part_of
from gibbscert.measures.decisions import Decisions, Rule
from gibbscert.measures.outputs import of_classifier, of_regressor, with_probabilities
from gibbscert.nn.delivery import rules
from gibbscert.nn.delivery.network import CertifiedNetwork, in_blocks
from gibbscert.nn.scores import agree
from gibbscert.report import wording

MADE_UP_ROWS, MADE_UP_NUMBERS = 2000, 10_000_000  # the most of each
EMPTY_SHARE = 0.05  # the share of a made-up table's cells that are empty


class Check(Protocol):
    x: np.ndarray
    name: str  # what the export's description calls these rows

    def excess(self, outputs: dict[str, np.ndarray], network: CertifiedNetwork) -> str | None:
        """Return what is wrong with the exported file's `outputs` on `x`, if anything is."""


class CertifiedRows:
    """This checks an export on the rows that certify it, against the certificate's counts.

    `folder` holds the model that `predict` uses.
    """

    name = "the rows that certify it"

    def __init__(self, folder: Path, stored: hdf5.Artifact, certificate: Certificate) -> None:
        """Load the rows that the certificate counts: all of them, or the held-out ones."""
        self.stored, self.certificate = stored, certificate
        self.method = str(delivered_by(self.certificate))
        sections: Mapping[str, Any] = self.certificate["methods"]
        self.section, self.classes = sections[self.method], self.stored.meta["classes"]
        self._results = evidence_of(folder) if (folder / "results").is_dir() else folder.parent
        provenance = self.certificate["provenance"]
        data = self._read("data.h5", "data", provenance["data_digest"])
        self.x, self.y = data["train/x"], data["train/y"]
        self.rule: Rule = self.stored.meta.get("rule", {})
        if stage := getattr(part_of(self.method, "spec"), "HOLDS_OUT", None):
            digest = provenance["stages"][stage.name]["digest"]
            held = self._read(stage.outputs[0], stage.name, digest)["held"]
            self.x, self.y = self.x[held], self.y[held]

    def _read(self, name: str, kind: str, digest: str) -> hdf5.Artifact:
        """Return one of the result's HDF5 files, unless it is missing or has another digest."""
        if not (file := self._results / name).is_file():
            raise GibbscertError(
                f"{file} is missing, so the exported file's errors cannot be counted. Export from "
                "the whole folder that was certified."
            )
        artifact = hdf5.read(file, kind)
        if hdf5.digest_again(artifact) != digest:
            raise GibbscertError(f"{file} is not the file that was certified. Certify again.")
        return artifact

    def _decisions(self, network: CertifiedNetwork) -> Decisions:
        """Return the answers that the certificate has allowed for on each row."""
        if digest := self.section.get("outcomes_digest"):
            stored = self._read(f"{self.method}/{samples.FILE}", samples.KIND, digest)
            return Decisions(samples.Sample.of(stored).outputs, self.rule)
        target, logits = self.stored.meta["target"], in_blocks(network, torch.from_numpy(self.x))
        scale = target["centre"], target["spread"]
        return Decisions(of_regressor([logits.numpy()], self.y, None, *scale))

    def _more_errors(self, logits: np.ndarray) -> str | None:
        """Return a message if the logits make more errors than were certified.

        A row is wrong unless its class leads outright. Formats 1 and 2 certify the sum of the
        classes' errors alone.
        """
        truth = np.arange(len(self.classes)) == self.y[:, None]
        right = logits[truth] > np.where(truth, -np.inf, logits).max(1)
        errors = np.bincount(self.y[~right], minlength=len(self.classes))
        certified = [round(risk_of(wording.headline(self.certificate)) * len(self.y))]
        names, counts = ["all classes"], [errors.sum()]
        if "classes" in self.section:
            names, counts = [f"class {name!r}" for name in self.classes], list(errors)
            certified = self.section["classes"]["errors"]
        for name, found, most in zip(names, counts, certified, strict=True):
            if found > most:
                return f"makes {found} errors or ties in {name}, and {most} were certified"
        return None

    def excess(self, outputs: dict[str, np.ndarray], network: CertifiedNetwork) -> str | None:
        if not wording.hold_together(self.certificate):
            return self._more_errors(outputs["logits"])
        off = rules.departures(outputs, self._decisions(network))
        return f"answers {off} of the certified rows otherwise than was certified" if off else None


def _made_up_column(column: Mapping[str, Any], rows: int, generator: np.random.Generator) -> Any:
    """Return random cells for a table's column: numbers on its scale, or codes of categories."""
    if "levels" not in column:
        return generator.normal(column["centre"], column["spread"], rows)
    codes = range(len(column["levels"]) + column.get("buckets", 0))
    values = map(float, column["levels"]) if column.get("by_value") else ()
    return generator.choice([-1.0, *codes, *values], rows)


def _made_up(meta: Mapping[str, Any]) -> np.ndarray:
    """Return random rows on the scale of the certified ones."""
    generator, shape = Streams("export").generator(), meta["raw_shape"]
    steps = {step["kind"]: step for step in meta["preprocessing"]}
    rows = int(np.clip(MADE_UP_NUMBERS // np.prod(shape), 2, MADE_UP_ROWS))
    if "table" in steps:
        x = np.stack([_made_up_column(c, rows, generator) for c in steps["table"]["columns"]], 1)
        return np.where(generator.random(x.shape) < EMPTY_SHARE, np.nan, x)
    if "indices" in steps:
        return generator.integers(2, size=(rows, *shape))
    return np.asarray(meta["row_sizes"][0] * generator.uniform(-1, 1, (rows, *shape)))


class MadeUpRows:
    """This checks an export on random rows, where the certified ones are gone, as after a pickle.

    The exported file must then answer as the network does, but for the rounding that the
    certificate has allowed for.
    """

    name = "made-up rows, since those that certify it were not at hand"

    def __init__(self, stored: hdf5.Artifact) -> None:
        self.x = _made_up(stored.meta)

    def excess(self, outputs: dict[str, np.ndarray], network: CertifiedNetwork) -> str | None:
        logits, rule = in_blocks(network, self.x).numpy(), network.rule
        if target := network.description.get("target"):
            scale = target["centre"], target["spread"]
            known = of_regressor([logits], np.zeros(len(logits)), None, *scale)
        else:
            answers = rules.applied(logits, rule, None)["logits"][:, : logits.shape[1]].argmax(1)
            known = of_classifier([logits], answers)
            known = with_probabilities(known, [logits], rule.get("positive"))
        same = rule or target or agree(torch.tensor(logits), torch.tensor(outputs["logits"]))
        if same and not rules.departures(outputs, Decisions(known, rule)):
            return None
        return "answers otherwise than the certified one"
