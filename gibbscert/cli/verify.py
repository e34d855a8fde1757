"""`gibbscert verify`."""

import json
from argparse import Namespace
from contextlib import suppress

from gibbscert.base.errors import GibbscertError
from gibbscert.models.networks import GIVEN
from gibbscert.report.wording import printable
from gibbscert.verification.verify import CANNOT_CHECK, verify


def _require_architecture(given: Namespace) -> None:
    with suppress(OSError, ValueError, KeyError, TypeError):  # `verify` names any other fault
        certificate = json.loads((given.folder / "certificate.json").read_bytes())
        if certificate["prior"]["model"]["factory"] == GIVEN and not given.factory:
            raise GibbscertError(
                f"The network in {given.folder} was given as a Python object, and only its weights "
                "are stored. Name a function that builds it, with --factory MODULE:FUNCTION."
            )


def main(given: Namespace) -> int:
    _require_architecture(given)
    if differences := verify(given.folder, factory=given.factory):
        print(f"NOT verified. In {given.folder}, these differ:")
        print("\n".join(f"  {printable(difference)}" for difference in differences))
        return 1
    print("Verified: the bounds, and the figures that they rest on, follow from the files.")
    print("This cannot check:")
    print("\n".join(f"  {limit}" for limit in CANNOT_CHECK))
    return 0
