"""`gibbscert verify`."""

import json
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from gibbscert.auditing import verification as audits
from gibbscert.base.errors import GibbscertError
from gibbscert.certificate.schema import is_audit
from gibbscert.report.summary import verdict_lines
from gibbscert.report.wording import printable


def _stated(given: Namespace) -> Any:
    with suppress(OSError, ValueError):  # the check names any fault
        if isinstance(stated := json.loads((given.folder / "certificate.json").read_bytes()), dict):
            return stated
    return {}


def _of_audit(given: Namespace) -> tuple[list[str], Sequence[str]]:
    differences = audits.verify_audit(given.folder, given.table)
    if differences or audits.table_of(given.folder, given.table):
        return differences, audits.CANNOT_CHECK
    absent = "the digest of the audited table, which is not here; name it with --table"
    return differences, [*[absent] * ("sha256" in _stated(given)["data"]), *audits.CANNOT_CHECK]


def _of_result(given: Namespace) -> tuple[list[str], Sequence[str]]:
    from gibbscert.methods.verification.verify import cannot_check, verify
    from gibbscert.nn.networks import GIVEN  # these import torch

    if given.table:
        raise GibbscertError(f"--table is for an audit, and {given.folder} holds none.")
    with suppress(KeyError, TypeError):
        if _stated(given)["prior"]["model"]["factory"] == GIVEN and not given.factory:
            raise GibbscertError(
                f"The network in {given.folder} was given as a Python object, and only its weights "
                "are stored. Name a function that builds it, with --factory MODULE:FUNCTION."
            )
    differences = verify(given.folder, None, given.factory, given.prior_map)
    return differences, [] if differences else cannot_check(given.folder)


def main(given: Namespace) -> int:
    differences, unchecked = (_of_audit if is_audit(_stated(given)) else _of_result)(given)
    if differences:
        print(f"NOT verified. In {given.folder}, these differ:")
        print("\n".join(f"  {printable(difference)}" for difference in differences))
        return 1
    print("Verified: the bounds, and the figures that they rest on, follow from the files.")
    for line in verdict_lines(_stated(given)):
        print(printable(line))
    print("This cannot check:")
    print("\n".join(f"  {limit}" for limit in unchecked))
    return 0
