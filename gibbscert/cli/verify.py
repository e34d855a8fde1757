"""`gibbscert verify`."""

from argparse import Namespace

from gibbscert.report.wording import printable
from gibbscert.verify import CANNOT_CHECK, verify


def main(given: Namespace) -> int:
    if differences := verify(given.folder, factory=given.factory):
        print(f"NOT verified. In {given.folder}, these differ:")
        print("\n".join(f"  {printable(difference)}" for difference in differences))
        return 1
    print("Verified: the bounds, and all else that the certificate says, follow from the files.")
    print("This cannot check:")
    print("\n".join(f"  {limit}" for limit in CANNOT_CHECK))
    return 0
