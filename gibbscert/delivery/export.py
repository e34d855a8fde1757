"""An export is written only if the exported file makes no more errors than were certified."""

import hashlib
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.certificate import Certificate, delivered_by, read_certificate
from gibbscert.artifacts.files import FORMAT, json_text, read_json
from gibbscert.artifacts.folders import evidence_of
from gibbscert.artifacts.user_files import holds_something, not_ours, replacing_in_place
from gibbscert.base.errors import GibbscertError, first_line
from gibbscert.base.precision import torch_defaults
from gibbscert.bounds.rule import Rule
from gibbscert.config.methods import part_of
from gibbscert.data.levels import LOST_IN_FRAMES
from gibbscert.data.subgroups import MOST_SUBGROUPS
from gibbscert.delivery import rules
from gibbscert.delivery.export_formats import FORMATS, Runner
from gibbscert.delivery.network import CertifiedNetwork, assemble, in_blocks
from gibbscert.delivery.stored import certified_network, delivering_folder
from gibbscert.features.encoders import has_encoder
from gibbscert.guarantees import sample as samples
from gibbscert.losses.decisions import Decisions
from gibbscert.losses.outputs import of_regressor
from gibbscert.readers import pictures
from gibbscert.report import statements, wording

BATCH = 257
ENCODING = (
    "A row has one number for each of `columns`, in their order, and NaN for an empty cell. A "
    "category in a column with `by_value` is the number that it spells. With `in_hours`, a "
    "duration such as '1 days 04:00:00' is first written as '28:00:00'. Any other category, "
    "trimmed and in Unicode's composed form (NFC), is its place in `levels` from 0; failing that, "
    "the place of the only level with its key. Its key is the text in lower case (Unicode case "
    "folding) without a final ' 00:00:00', or for a number its plain decimal form without needless "
    "zeros. Any other category is len(levels) + (the first byte of the SHA-256 of its key in "
    "UTF-8) mod `buckets`, unless it is among `read_as_empty`. In a column without `buckets` it is "
    "-1."
)
PICTURE = (
    "A row is a picture as [height, width, red green blue], in whole numbers from 0 to 255. Turn "
    "it upright by its EXIF tag, put it on white if it is transparent, and stretch it to {side} by "
    "{side} pixels with Pillow's bicubic filter. A value v of 16 bits is first min(255, floor(255 "
    "v / {white}))."
)


class _Certified:
    """The delivered network, with the rows and the counts that its certificate rests on."""

    def __init__(self, folder: Path) -> None:
        own = delivering_folder(folder)
        self.stored = certified_network(own)
        self.certificate: Certificate = read_certificate(own / "certificate.json")
        self.method = str(delivered_by(self.certificate))
        sections: Mapping[str, Any] = self.certificate["methods"]
        self.section, self.classes = sections[self.method], self.stored.meta["classes"]
        self._results = evidence_of(own) if (own / "results").is_dir() else own.parent
        provenance = self.certificate["provenance"]
        data = self._read("data.h5", "data", provenance["data_digest"])
        self.x, self.y = data["train/x"], data["train/y"]
        self.rule: Rule = self.stored.meta.get("rule", {})
        if stage := getattr(part_of(self.method, "spec"), "HOLDS_OUT", None):
            digest = provenance["stages"][stage.name]["digest"]
            held = self._read(stage.outputs[0], stage.name, digest)["held"]
            self.x, self.y = self.x[held], self.y[held]

    def _read(self, name: str, kind: str, digest: str) -> hdf5.Artifact:
        if not (file := self._results / name).is_file():
            raise GibbscertError(
                f"{file} is missing, so the exported file's errors cannot be counted. Export from "
                "the whole folder that was certified."
            )
        artifact = hdf5.read(file, kind)
        if hdf5.digest_again(artifact) != digest:
            raise GibbscertError(f"{file} is not the file that was certified. Certify again.")
        return artifact

    @property
    def input_type(self) -> str:
        """The narrowest that holds the rows exactly."""
        if {"kind": "indices"} in self.stored.meta["preprocessing"]:
            return "int64"
        return np.promote_types(self.x.dtype, np.float32).name

    def outputs(self, run: Runner, names: Sequence[str]) -> dict[str, np.ndarray]:
        batches = np.split(self.x.astype(self.input_type), range(1, len(self.x), BATCH))
        return dict(
            zip(names, map(np.concatenate, zip(*map(run, batches), strict=True)), strict=True)
        )

    def _decisions(self, network: CertifiedNetwork) -> Decisions:
        """What the statements have allowed for on each row."""
        if digest := self.section.get("outcomes_digest"):
            stored = self._read(f"{self.method}/{samples.FILE}", samples.KIND, digest)
            return Decisions(samples.Sample.of(stored).outputs, self.rule)
        target, logits = self.stored.meta["target"], in_blocks(network, torch.from_numpy(self.x))
        scale = target["centre"], target["spread"]
        return Decisions(of_regressor([logits.numpy()], self.y, None, *scale))

    def _more_errors(self, logits: np.ndarray) -> str | None:
        """A row is wrong unless its class leads outright. Formats 1 and 2 certify the sum of the
        classes' errors alone."""
        truth = np.arange(len(self.classes)) == self.y[:, None]
        right = logits[truth] > np.where(truth, -np.inf, logits).max(1)
        errors = np.bincount(self.y[~right], minlength=len(self.classes))
        certified = [round(wording.headline(self.certificate)["risk"] * len(self.y))]
        names, counts = ["all classes"], [errors.sum()]
        if "classes" in self.section:
            names, counts = [f"class {name!r}" for name in self.classes], list(errors)
            certified = self.section["classes"]["errors"]
        for name, found, most in zip(names, counts, certified, strict=True):
            if found > most:
                return f"makes {found} errors or ties in {name}, and {most} were certified"
        return None

    def excess(self, outputs: dict[str, np.ndarray], network: CertifiedNetwork) -> str | None:
        if "statements" not in self.certificate:
            return self._more_errors(outputs["logits"])
        off = rules.departures(outputs, self._decisions(network))
        return f"answers {off} of the certified rows otherwise than was certified" if off else None

    def description(self) -> dict[str, Any]:
        meta, kept = self.stored.meta, ("name", "levels", "buckets", "by_value", "in_hours")
        columns = [{k: c[k] for k in kept if k in c} for c in meta["columns"] or ()]
        asked = "statements" in self.certificate
        described = {
            "network_digest": self.section["network_digest"],
            "guarantee": "\n".join(statements.lines(self.certificate, MOST_SUBGROUPS))
            if asked
            else wording.guarantee(self.certificate),
            "input": {"type": self.input_type, "row_shape": meta["raw_shape"]},
            "classes": rules.answers(self.classes, self.rule),
            **({"rule": self.rule} if self.rule else {}),
        }
        if columns:
            empty = sorted(LOST_IN_FRAMES)
            described |= {"columns": columns, "encoding": ENCODING, "read_as_empty": empty}
        if pictures.PICTURES in meta["preprocessing"]:
            white = pictures.white_of(meta["preprocessing"]) or pictures.FULL_WHITE
            described["encoding"] = PICTURE.format(side=meta["raw_shape"][0], white=white)
        return described


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _earlier_export(file: Path, digest: str) -> dict[str, str]:
    """The digests of the files that the JSON file describes, by their endings. An export may only
    replace an earlier one, and none that another file relies on."""
    described, earlier = file.with_suffix(".json"), {}
    if holds_something(described):
        with suppress(GibbscertError):
            earlier = read_json(described)
        if not {"network_digest", "input"} <= earlier.keys():
            raise GibbscertError(f"The export would overwrite {described}. Use another name.")
    files = earlier.get("sha256", {})
    if holds_something(file):
        content = file.read_bytes()
        # Before format 4, an export names gibbscert's modules and has no digest.
        unlisted = earlier.get("format", FORMAT) < 4 and b"gibbscert" in content
        if not (unlisted or files.get(file.suffix) == _sha256(content)):
            raise not_ours(file, "Use another name, or delete it.")
    for other in map(file.with_suffix, FORMATS):
        if earlier and other != file and other.exists() and earlier["network_digest"] != digest:
            raise GibbscertError(
                f"{described} describes {other}, which is another network. Delete both, or use "
                "another name."
            )
    return dict(files)


@torch_defaults()
def export(folder: Path, file: Path, model: torch.nn.Module | None = None) -> tuple[Path, int]:
    """Returns the JSON file beside `file`, and the number of rows that were counted again."""
    if (form := FORMATS.get(file.suffix.lower())) is None:
        raise GibbscertError(f"{file} must end in {' or '.join(FORMATS)}.")
    certified, described = _Certified(folder), file.with_suffix(".json")
    if has_encoder(certified.stored.meta):
        raise GibbscertError(
            "A network behind a pretrained encoder cannot be exported. Use gibbscert.load or "
            "`gibbscert predict`."
        )
    files = _earlier_export(file, certified.section["network_digest"])
    network = assemble(certified.stored, model).requires_grad_(False)
    example = torch.from_numpy(np.zeros((4, *certified.x.shape[1:]), certified.input_type))
    try:
        content = form.content(network, example)
        with warnings.catch_warnings(action="ignore"):
            names = list(network.outputs(example))
        outputs = certified.outputs(form.runner(content), names)
    except GibbscertError:
        raise
    except Exception as error:  # the exporters and runtimes have no common type of error
        cause = first_line(error)
        raise GibbscertError(
            f"This network cannot be exported as {file.suffix} ({cause}). Nothing was written. "
            "Try the other format, or use gibbscert.load."
        ) from None
    if excess := certified.excess(outputs, network):
        raise GibbscertError(f"The exported network {excess}. Nothing was written.")
    digests = {**files, file.suffix: _sha256(content)}
    description = {**certified.description(), "outputs": names, "sha256": digests}
    with replacing_in_place(file) as network_part, replacing_in_place(described) as json_part:
        network_part.write_bytes(content)
        json_part.write_text(json_text(description), encoding="utf-8")
    return described, len(certified.y)
