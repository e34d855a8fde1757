"""Verify the folder of a result or of an audit. Only a result's check imports torch."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from gibbscert.auditing import verification as audits
from gibbscert.base.errors import GibbscertError
from gibbscert.certificate.schema import is_audit

if TYPE_CHECKING:
    from torch import nn


class Verification(NamedTuple):
    """This holds the outcome of a check. The folder is verified if there are no `differences`."""

    differences: list[str]
    unchecked: list[str]  # what no files can show; listed only if the folder is verified
    certificate: dict[str, Any]  # as it is stated; empty if it cannot be read


def _stated_in(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):  # the check names any fault
        if isinstance(stated := json.loads((folder / "certificate.json").read_bytes()), dict):
            return stated
    return {}


def _require_architecture(stated: dict[str, Any], folder: Path) -> None:
    """Raise an error if the network was given as a Python object, since its stored weights are then
    not enough to build it."""
    from gibbscert.nn.networks import GIVEN

    with suppress(KeyError, TypeError):
        if stated["prior"]["model"]["factory"] == GIVEN:
            raise GibbscertError(
                f"The network in {folder} was given as a Python object, and only its weights "
                "are stored. Name a function that builds it, with --factory MODULE:FUNCTION."
            )


def verify_folder(
    folder: Path,
    *,
    table: Path | None = None,
    model: "nn.Module | None" = None,
    factory: str | None = None,
    prior_map: "nn.Module | str | None" = None,
) -> Verification:
    """Check the certificate in `folder` against the files beside it.

    `table` is an audit's file. `model` or `factory`, a `module:function`, gives the architecture of
    a user's own network, and `prior_map` their prior.
    """
    stated = _stated_in(folder)
    if is_audit(stated):
        differences = audits.verify_audit(folder, table)
        unchecked = [] if differences else audits.cannot_check(folder, table)
        return Verification(differences, unchecked, stated)
    if table:
        raise GibbscertError(f"--table is for an audit, and {folder} holds none.")
    if model is None and not factory:
        _require_architecture(stated, folder)
    from gibbscert.methods.verification import verify as results

    differences = results.verify(folder, model, factory, prior_map)
    return Verification(differences, [] if differences else results.cannot_check(folder), stated)
