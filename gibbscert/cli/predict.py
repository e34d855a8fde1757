"""Run `gibbscert predict`, which writes the certified model's output for new rows as CSV."""

import csv
import hashlib
import re
import sys
from argparse import Namespace
from collections.abc import Collection, Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from gibbscert.base import hdf5
from gibbscert.base.arrays import softmax
from gibbscert.base.errors import GibbscertError
from gibbscert.base.imports import imported
from gibbscert.base.user_files import (
    is_nonempty_file,
    replacing_in_place,
    would_overwrite_user_file,
)
from gibbscert.certificate.schema import read_certificate
from gibbscert.data.readers.cells import Reading
from gibbscert.nn.delivery import rules
from gibbscert.nn.delivery.new_rows import encode_keeping
from gibbscert.nn.delivery.perceptrons import is_plain, plain_logits
from gibbscert.nn.delivery.stored import certified_network, predicting_model_folder
from gibbscert.report.text import csv_text
from gibbscert.report.wording import printable

NOT_CALIBRATED = (
    "The certificate bounds how often the prediction is wrong. It does not say that the "
    "probabilities are calibrated."
)


def _set_text(classes: Sequence[str], included: Sequence[bool]) -> str:
    """Return the included classes joined by bars. A bar or a backslash in a name is escaped."""
    return "|".join(re.sub(r"[|\\]", r"\\\g<0>", name) for name in compress(classes, included))


def _logits(stored: hdf5.Artifact, x: np.ndarray) -> np.ndarray:
    """Return the model's logits. A plain perceptron is computed without importing torch."""
    if is_plain(stored, x):
        return plain_logits(stored, x)
    network = imported("gibbscert.nn.delivery.network")
    return np.asarray(network.in_blocks(network.assemble(stored, None), x))


def _columns(
    stored: hdf5.Artifact, logits: np.ndarray, probabilities: bool
) -> dict[str, list[str]]:
    """Return the output's columns by name, with their values as text."""
    classes, target = stored.meta["classes"], stored.meta.get("target")
    rule = stored.meta.get("rule", {})
    outputs, answers = rules.applied(logits, rule, target), rules.answers(classes, rule)
    if target:
        outputs = {"prediction": outputs.pop("value"), **outputs}
        return {name: list(map(repr, values.tolist())) for name, values in outputs.items()}
    columns = {"prediction": [answers[k] for k in outputs["logits"].argmax(1).tolist()]}
    if "set" in outputs:
        columns["set"] = [_set_text(classes, row) for row in outputs["set"].tolist()]
    if probabilities:
        digits = ".17g" if rule else ".6g"  # they may be compared with a threshold
        for name, values in zip(classes, softmax(logits.astype(float)).T.tolist(), strict=True):
            columns[f"probability_{name}"] = [f"{value:{digits}}" for value in values]
    return columns


def _require_earlier_predictions(file: Path, kept: Collection[str], folder: Path) -> None:
    """Refuse to replace a file unless it has the columns that this command writes, and no more."""
    if not is_nonempty_file(file):
        return
    content = file.read_bytes()
    header = next(csv.reader(content[: 1 << 20].decode(errors="replace").splitlines()[:1]))
    certified = read_certificate(predicting_model_folder(folder) / "certificate.json")["data"]
    probabilities = {f"probability_{name}" for name in certified["classes"]}
    others = [name.removeprefix("'") for name in header if name not in probabilities]
    for added in (["set"], ["low", "high"]):
        others = others[: -len(added)] if others[-len(added) :] == added else others
    is_the_table = hashlib.sha256(content).hexdigest() == certified.get("sha256")
    if is_the_table or others[-1:] != ["prediction"] or not set(others[:-1]) <= set(kept):
        raise would_overwrite_user_file(file, "Name another file, or delete it.")


def main(given: Namespace) -> int:
    """Write the predictions as CSV, to --out or the standard output, and return the status 0."""
    if given.out and given.out.resolve() == given.rows.resolve():
        raise GibbscertError(f"--out would overwrite {given.rows}. Name another file.")
    stored = certified_network(predicting_model_folder(given.folder))
    if given.probabilities and not stored.meta["classes"]:
        raise GibbscertError("This network predicts a number, so it has no --probabilities.")
    reading = Reading(given.decimal, given.encoding, given.sheet, given.header)
    (x, cautions, notes), kept = encode_keeping(given.rows, stored.meta, reading, given.keep)
    notes = [*notes, NOT_CALIBRATED] if given.probabilities else notes
    for kind, sentences in (("Note", notes), ("Warning", cautions)):
        for sentence in sentences:
            print(f"{kind}: {printable(sentence)}", file=sys.stderr)
    added = _columns(stored, _logits(stored, x), given.probabilities)
    if taken := kept.keys() & added.keys():
        raise GibbscertError(f"--keep: the output has its own column {min(taken)!r}. Rename yours.")
    columns = kept | added
    rows: list[Sequence[str]] = [list(columns), *zip(*columns.values(), strict=True)]
    on_screen = not given.out and sys.stdout.isatty()
    text = csv_text([list(map(printable, row)) for row in rows] if on_screen else rows)
    if given.out:
        _require_earlier_predictions(given.out, kept, given.folder)
        with replacing_in_place(given.out) as file:
            file.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
    else:
        sys.stdout.write(text)
    return 0
