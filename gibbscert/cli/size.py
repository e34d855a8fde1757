"""Run `gibbscert size`, which says how many labelled rows an audit needs."""

from argparse import Namespace

from gibbscert.auditing.sizing import size
from gibbscert.report.wording import printable


def main(given: Namespace) -> int:
    options = {key: value for key, value in vars(given).items() if key != "command"}
    print("\n".join(map(printable, str(size(**options)).splitlines())))
    return 0
