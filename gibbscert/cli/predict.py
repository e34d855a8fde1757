"""`gibbscert predict`: the certified network's class for each new row, as CSV."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence

import torch
from torch import Tensor

from gibbscert.artifacts.files import write_text
from gibbscert.data.new_rows import encode_keeping
from gibbscert.data.reading import Reading
from gibbscert.deploy import load
from gibbscert.errors import GibbscertError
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
        write_text(given.out, text)
    else:
        sys.stdout.write(text)
    return 0
