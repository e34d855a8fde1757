"""`gibbscert export`: the certified network as files that run without gibbscert."""

from argparse import Namespace

from gibbscert.nn.delivery.export import export
from gibbscert.report.wording import printable


def main(given: Namespace) -> int:
    for file in given.files:
        described, rows = export(given.folder, file)
        checked = f"On the {rows} rows that certify it, it makes no more errors than were certified"
        print(printable(f"Wrote {file} and {described}. {checked}."))
    return 0
