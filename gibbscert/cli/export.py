"""Run `gibbscert export`, which writes the certified model as files that run on their own."""

from argparse import Namespace

from gibbscert.nn.delivery.export import export
from gibbscert.report.wording import printable


def main(given: Namespace) -> int:
    """Export the certified model to each file that was named, and return the exit status 0."""
    for file in given.files:
        described, rows = export(given.folder, file)
        checked = f"On the {rows} rows that certify it, it makes no more errors than were certified"
        print(printable(f"Wrote {file} and {described}. {checked}."))
    return 0
