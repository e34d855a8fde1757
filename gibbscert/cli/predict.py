"""`gibbscert predict`: the certified network's class for each new row, as CSV."""

import sys
import warnings
from argparse import Namespace

import torch

from gibbscert.artifacts.files import write_text
from gibbscert.data.new_rows import encode
from gibbscert.data.reading import Reading
from gibbscert.deploy import load
from gibbscert.errors import GibbscertError
from gibbscert.report.text import csv_text
from gibbscert.report.wording import printable


@torch.no_grad()
def main(given: Namespace) -> int:
    if given.out and given.out.resolve() == given.rows.resolve():
        raise GibbscertError(f"--out would overwrite {given.rows}. Name another file.")
    network = load(given.folder)
    reading = Reading(given.decimal, given.encoding, given.sheet, given.header)
    x, cautions, notes = encode(given.rows, network.description, reading)
    for kind, sentences in (("Note", notes), ("Warning", cautions)):
        for sentence in sentences:
            print(f"{kind}: {printable(sentence)}", file=sys.stderr)
    with warnings.catch_warnings(action="ignore"):  # the scale was judged on all the rows
        chosen = torch.cat([network(block).argmax(1) for block in torch.tensor(x).split(2000)])
    text = csv_text([["prediction"], *([network.classes[k]] for k in chosen.tolist())])
    if given.out:
        write_text(given.out, text)
    else:
        sys.stdout.write(text)
    return 0
