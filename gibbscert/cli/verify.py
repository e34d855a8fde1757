"""`gibbscert verify`."""

from argparse import Namespace

from gibbscert.verify import CANNOT_CHECK, verify


def main(given: Namespace) -> int:
    if differences := verify(given.folder):
        print(f"NOT verified. In {given.folder}, these differ:")
        print("\n".join(f"  {difference}" for difference in differences))
        return 1
    print("Verified: the train error, the complexity and the bounds follow from the stored files.")
    print("This cannot check:")
    print("\n".join(f"  {limit}" for limit in CANNOT_CHECK))
    return 0
