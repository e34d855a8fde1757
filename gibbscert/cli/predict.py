"""`gibbscert predict`: the certified network's class for each new row, as CSV."""

import sys
from argparse import Namespace

import torch

from gibbscert.artifacts.files import write_text
from gibbscert.data.new_rows import encode
from gibbscert.deploy import load
from gibbscert.errors import GibbscertError
from gibbscert.report.text import csv_text
from gibbscert.report.wording import printable


@torch.no_grad()
def main(given: Namespace) -> int:
    if given.out and given.out.resolve() == given.rows.resolve():
        raise GibbscertError(f"--out would overwrite {given.rows}. Name another file.")
    network = load(given.folder)
    x, notes = encode(given.rows, network.description, given.decimal, given.encoding)
    for note in notes:
        print(f"Note: {printable(note)}", file=sys.stderr)
    chosen = torch.cat([network(block).argmax(1) for block in torch.tensor(x).split(2000)])
    text = csv_text([["prediction"], *([network.classes[k]] for k in chosen.tolist())])
    if given.out:
        write_text(given.out, text)
    else:
        sys.stdout.write(text)
    return 0
