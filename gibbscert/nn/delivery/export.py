"""Export a certified network, but only if the exported file answers as was certified."""

import hashlib
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError, first_line
from gibbscert.base.files import json_text, read_json
from gibbscert.base.user_files import (
    is_nonempty_file,
    replacing_in_place,
    would_overwrite_user_file,
)
from gibbscert.certificate import older
from gibbscert.certificate.schema import (
    Certificate,
    delivered_by,
    model_claims,
    network_digest,
    read_certificate,
)
from gibbscert.data.levels import LOST_IN_FRAMES, in_hours, key_of
from gibbscert.data.readers import pictures
from gibbscert.data.subgroups import MOST_SUBGROUPS
from gibbscert.nn.delivery import rules
from gibbscert.nn.delivery.export_checks import CertifiedRows, Check, MadeUpRows
from gibbscert.nn.delivery.export_formats import FORMATS, Runner
from gibbscert.nn.delivery.network import CertifiedNetwork, as_stored, assemble
from gibbscert.nn.delivery.stored import certified_network, predicting_model_folder
from gibbscert.nn.features.preprocessing import has_encoder
from gibbscert.report import wording
from gibbscert.report.summary import together_lines
from gibbscert.sampling.precision import torch_defaults

BATCH = 257
FEWEST_NAMED_ROWS = 20  # the fewest certifying rows at which an export names a subgroup
SMALL_SUBGROUPS = f"Subgroups of fewer than {FEWEST_NAMED_ROWS} rows are in the certificate alone."
ENCODING = (
    "A row has one number for each of `columns`, in their order, and NaN for an empty cell. A "
    "category in a column with `by_value` is the number that it spells. With `in_hours`, a "
    "duration such as '1 days 04:00:00' is first written as '28:00:00'. Any other category, "
    "trimmed and in Unicode's composed form (NFC), is its place in `levels` from 0; failing that, "
    "the place of the only level with its key. Its key is the text in lower case (Unicode case "
    "folding) without a final ' 00:00:00', or for a number its plain decimal form without needless "
    "zeros. Any other category is len(levels) + (the first byte of the SHA-256 of its key in "
    "UTF-8) mod `buckets`, unless it is among `read_as_empty`. In a column without `buckets` it is "
    "-1. A level that few rows have is not spelt out: it is an object with the SHA-256 of its "
    "`text` and of its `key` in UTF-8."
)
PICTURE = (
    "A row is a picture as [height, width, red green blue], in whole numbers from 0 to 255. Turn "
    "it upright by its EXIF tag, put it on white if it is transparent, and stretch it to {side} by "
    "{side} pixels with Pillow's bicubic filter. A value v of 16 bits is first min(255, floor(255 "
    "v / {white}))."
)


def _input_type(meta: Mapping[str, Any], x: np.ndarray) -> str:
    """Return the name of the narrowest input type that holds the rows exactly."""
    if {"kind": "indices"} in meta["preprocessing"]:
        return "int64"
    return np.promote_types(x.dtype, np.float32).name


def _outputs(run: Runner, x: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
    batches = np.split(x, range(1, len(x), BATCH))
    return dict(zip(names, map(np.concatenate, zip(*map(run, batches), strict=True)), strict=True))


def _guarantee(certificate: Certificate) -> str:
    """Return the guarantee in words.

    An export is passed on, so it leaves out each subgroup that is small enough for its name and its
    counts to tell of a person.
    """
    if not wording.hold_together(certificate):
        return wording.guarantee(certificate)
    every = model_claims(certificate)
    subgroup_of = [(each.get("column"), each.get("subgroup")) for each in every]
    pairs = list(zip(every, subgroup_of, strict=True))
    named = {(None, None), *(key for each, key in pairs if each["count"] >= FEWEST_NAMED_ROWS)}
    shown = [each for each, key in pairs if key in named]
    lines = together_lines(certificate, shown, MOST_SUBGROUPS)
    return "\n".join(lines if len(shown) == len(every) else [*lines, SMALL_SUBGROUPS])


def _rare_values(certificate: Certificate, column: str) -> set[str]:
    """Return the keys of a column's subgroups that have few of all the rows, going by their share
    of the certifying ones."""
    rows: dict[str, int] = {}
    for each in model_claims(certificate):
        if each.get("column") == column:
            rows[each["subgroup"]] = max(each["count"], rows.get(each["subgroup"], 0))
    fewest = FEWEST_NAMED_ROWS * sum(rows.values()) / certificate["n"]
    return {key_of(in_hours(name)) for name, count in rows.items() if count < fewest}


def _column(column: Mapping[str, Any], certificate: Certificate) -> dict[str, Any]:
    """Return what an export says of an input column. A level that is a small subgroup is given only
    by its digests."""

    def hidden(level: str) -> dict[str, str]:
        texts = {"text": level, "key": key_of(level)}
        return {k: _sha256(text.encode(errors="backslashreplace")) for k, text in texts.items()}

    kept = ("name", "levels", "buckets", "by_value", "in_hours")
    shown = {key: column[key] for key in kept if key in column}
    if "levels" in shown:
        rare = _rare_values(certificate, column["name"])
        shown["levels"] = [hidden(e) if key_of(e) in rare else e for e in shown["levels"]]
    return shown


def _description(meta: Mapping[str, Any], certificate: Certificate, kind: str) -> dict[str, Any]:
    """Return the JSON that goes with an export: its guarantee, its input, and how to encode a
    row."""
    rule = meta.get("rule", {})
    columns = [_column(each, certificate) for each in meta["columns"] or ()]
    described = {
        "guarantee": _guarantee(certificate),
        "input": {"type": kind, "row_shape": meta["raw_shape"]},
        "classes": rules.answers(meta["classes"], rule),
        **({"rule": rule} if rule else {}),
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
    """Return the digests of the files that an earlier export's JSON file describes, by suffix.

    An export may only replace an earlier one, and none that another file relies on.
    """
    described, earlier = file.with_suffix(".json"), {}
    if is_nonempty_file(described):
        with suppress(GibbscertError):
            earlier = read_json(described)
        if not {"network_digest", "input"} <= earlier.keys():
            raise GibbscertError(f"The export would overwrite {described}. Use another name.")
    files = earlier.get("sha256", {})
    if is_nonempty_file(file):
        content = file.read_bytes()
        # An export that has no digest is known by the names of gibbscert's modules in it.
        undigested = bool(earlier) and not older.traits_of(earlier).digests_exports
        unlisted = undigested and b"gibbscert" in content
        if not (unlisted or files.get(file.suffix) == _sha256(content)):
            raise would_overwrite_user_file(file, "Use another name, or delete it.")
    for other in map(file.with_suffix, FORMATS):
        if earlier and other != file and other.exists() and earlier["network_digest"] != digest:
            raise GibbscertError(
                f"{described} describes {other}, which is another network. Delete both, or use "
                "another name."
            )
    return dict(files)


@torch_defaults()
def _write(
    stored: hdf5.Artifact,
    certificate: Certificate,
    check: Check,
    file: Path,
    model: torch.nn.Module | None,
) -> Path:
    """Export the network to `file` if the exported form passes `check`, and return the JSON file
    that describes it."""
    if (form := FORMATS.get(file.suffix.lower())) is None:
        raise GibbscertError(f"{file} must end in {' or '.join(FORMATS)}.")
    digest, described = hdf5.content_digest(stored.arrays, stored.meta), file.with_suffix(".json")
    files, kind = _earlier_export(file, digest), _input_type(stored.meta, check.x)
    network = assemble(stored, model).requires_grad_(False)
    example = torch.from_numpy(np.zeros((4, *check.x.shape[1:]), kind))
    try:
        content = form.content(network, example)
        with warnings.catch_warnings(action="ignore"):
            names = list(network.outputs(example))
        outputs = _outputs(form.runner(content), check.x.astype(kind), names)
    except GibbscertError:
        raise
    except Exception as error:  # the exporters and runtimes have no common type of error
        cause = first_line(error)
        raise GibbscertError(
            f"This network cannot be exported as {file.suffix} ({cause}). Nothing was written. "
            "Try the other format, or use gibbscert.load."
        ) from None
    if excess := check.excess(outputs, network):
        raise GibbscertError(f"The exported network {excess}. Nothing was written.")
    description = {"network_digest": digest, **_description(stored.meta, certificate, kind)}
    digests = {**files, file.suffix: _sha256(content)}
    description |= {"outputs": names, "checked_on": check.name, "sha256": digests}
    with replacing_in_place(file) as network_part, replacing_in_place(described) as json_part:
        network_part.write_bytes(content)
        json_part.write_text(json_text(description), encoding="utf-8")
    return described


def _require_no_encoder(meta: Mapping[str, Any]) -> None:
    """Raise an error if the network needs a pretrained encoder, which an export cannot hold."""
    if has_encoder(meta):
        raise GibbscertError(
            "A network behind a pretrained encoder cannot be exported. Use gibbscert.load or "
            "`gibbscert predict`."
        )


def export(folder: Path, file: Path, model: torch.nn.Module | None = None) -> tuple[Path, int]:
    """Export a result's network. Return its JSON file and the number of rows it was checked on."""
    own = predicting_model_folder(folder)
    stored, certificate = certified_network(own), read_certificate(own / "certificate.json")
    _require_no_encoder(stored.meta)
    rows = CertifiedRows(own, stored, certificate)
    return _write(stored, certificate, rows, file, model), len(rows.x)


def export_loaded(
    network: CertifiedNetwork, certificate: Certificate, file: Path, model: torch.nn.Module | None
) -> Path:
    """Export a network whose files are gone, and return the JSON file beside `file`."""
    stored, certified = (
        as_stored(network),
        network_digest(certificate, str(delivered_by(certificate))),
    )
    _require_no_encoder(stored.meta)
    if hdf5.content_digest(stored.arrays, stored.meta) != certified:
        raise GibbscertError(
            "This result's files are gone, and its network does not have the digest that was "
            "certified, so it may have been changed. Nothing was written. Certify again."
        )
    return _write(stored, certificate, MadeUpRows(stored), file, model)
