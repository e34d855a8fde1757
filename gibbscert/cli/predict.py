"""`gibbscert predict`: the certified network's class for each new row, as CSV."""

import csv
import hashlib
import sys
import warnings
from argparse import Namespace
from collections.abc import Collection, Sequence
from pathlib import Path

import torch
from torch import Tensor

from gibbscert.artifacts.certificate import read_certificate
from gibbscert.artifacts.user_files import holds_something, not_ours, replacing_in_place
from gibbscert.base.errors import GibbscertError
from gibbscert.delivery.loading import delivering_folder, load
from gibbscert.delivery.new_rows import encode_keeping
from gibbscert.readers.reading import Reading
from gibbscert.report.text import csv_text
from gibbscert.report.wording import printable

NOT_CALIBRATED = (
    "The certificate bounds how often the prediction is wrong. It does not say that the "
    "probabilities are calibrated."
)


def _columns(logits: Tensor, classes: Sequence[str], probabilities: bool) -> dict[str, list[str]]:
    columns = {"prediction": [classes[k] for k in logits.argmax(1).tolist()]}
    if probabilities:
        for name, values in zip(classes, logits.double().softmax(1).T.tolist(), strict=True):
            columns[f"probability_{name}"] = [f"{value:.6g}" for value in values]
    return columns


def _require_earlier_predictions(file: Path, kept: Collection[str], folder: Path) -> None:
    """A file may be replaced if it has the columns that this command writes, and no others."""
    if not holds_something(file):
        return
    content = file.read_bytes()
    header = next(csv.reader(content[: 1 << 20].decode(errors="replace").splitlines()[:1]))
    certified = read_certificate(delivering_folder(folder) / "certificate.json")["data"]
    probabilities = {f"probability_{name}" for name in certified["classes"]}
    others = [name.removeprefix("'") for name in header if name not in probabilities]
    is_the_table = hashlib.sha256(content).hexdigest() == certified.get("sha256")
    if is_the_table or others[-1:] != ["prediction"] or not set(others[:-1]) <= set(kept):
        raise not_ours(file, "Name another file, or delete it.")


@torch.no_grad()
def main(given: Namespace) -> int:
    if given.out and given.out.resolve() == given.rows.resolve():
        raise GibbscertError(f"--out would overwrite {given.rows}. Name another file.")
    network = load(given.folder)
    reading = Reading(given.decimal, given.encoding, given.sheet, given.header)
    (x, cautions, notes), kept = encode_keeping(
        given.rows, network.description, reading, given.keep
    )
    notes = [*notes, NOT_CALIBRATED] if given.probabilities else notes
    for kind, sentences in (("Note", notes), ("Warning", cautions)):
        for sentence in sentences:
            print(f"{kind}: {printable(sentence)}", file=sys.stderr)
    with warnings.catch_warnings(action="ignore"):  # the scale was judged on all the rows
        logits = torch.cat([network(block) for block in torch.tensor(x).split(2000)])
    added = _columns(logits, network.classes, given.probabilities)
    if taken := kept.keys() & added.keys():
        raise GibbscertError(f"--keep: the output has its own column {min(taken)!r}. Rename yours.")
    columns = kept | added
    text = csv_text([list(columns), *zip(*columns.values(), strict=True)])
    if given.out:
        _require_earlier_predictions(given.out, kept, given.folder)
        with replacing_in_place(given.out) as file:  # a picture's name need not be UTF-8
            file.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
    else:
        sys.stdout.write(text)
    return 0
