"""Run `gibbscert verify`, which recomputes a certificate from its files."""

from argparse import Namespace

from gibbscert.api.verification import verify_folder
from gibbscert.report.summary import verdict_lines
from gibbscert.report.wording import printable


def main(given: Namespace) -> int:
    """Verify the folder and print the outcome. Return 1 if anything differs, else 0."""
    differences, unchecked, certificate = verify_folder(
        given.folder, table=given.table, factory=given.factory, prior_map=given.prior_map
    )
    if differences:
        print(f"NOT verified. In {given.folder}, these differ:")
        print("\n".join(f"  {printable(difference)}" for difference in differences))
        return 1
    print("Verified: the bounds, and the figures that they rest on, follow from the files.")
    for line in verdict_lines(certificate):
        print(printable(line))
    print("This cannot check:")
    print("\n".join(f"  {limit}" for limit in unchecked))
    return 0
