"""Select the bounds that a monitor watches, and compute each row's loss under them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gibbscert.auditing.monitoring.batches import Labelled
from gibbscert.auditing.predictions import surely_of_each
from gibbscert.base.errors import GibbscertError
from gibbscert.certificate.claims import Claim, Verdict, overall, required_by, subject_of
from gibbscert.certificate.schema import model_claims
from gibbscert.certificate.views import as_statement
from gibbscert.config.requirements import side_in
from gibbscert.data.subgroups import EMPTY
from gibbscert.measures.catalogue import measure_in, named
from gibbscert.measures.decisions import Decisions
from gibbscert.report.wording import main_claims


def _on_required_sides(statements: Sequence[Claim], requirements: Sequence[Verdict]) -> list[Claim]:
    """Return the statements, less the side of a measure that its requirements leave out. A move to
    that side is for the better. A mean with no requirement of its own follows its difference."""
    sides = {(each["measure"], side_in(each["text"])) for each in requirements}
    if all(measure != "mean" for measure, _ in sides):
        sides |= {("mean", side) for measure, side in sides if measure == "difference"}
    limited = {measure for measure, _ in sides}
    return [
        e for e in statements if e["measure"] not in limited or (e["measure"], e["side"]) in sides
    ]


def promised_in(certificate: Mapping[str, Any], *, required: bool = True) -> list[Claim]:
    """Return the bounds on the error, on each target that was reached, on the named measures and on
    what was `required`. A measure that is not a mean over rows names the one that stands in for it,
    or is left out."""
    statements = list(map(as_statement, model_claims(certificate)))
    found = main_claims(statements)
    whole = (each for each in statements if "column" not in each)
    found += [each for each in whole if "target" in each or each["measure"] == "answered_error"]
    for name in certificate["provenance"]["config"].get("measure", ()):
        if watched := named(name).watched_as():
            found += overall(statements, watched)
    requirements = certificate.get("requirements", ()) if required else ()
    found = _on_required_sides(found, requirements)
    for each in requirements:
        watched = named(each.get("gap_of", each["measure"])).watched_as()
        if "gap_of" in each:  # it rests on the subgroups' bounds from both sides
            found += [e for e in statements if e["measure"] == watched and "column" in e]
        elif watched:
            found += required_by(each | {"measure": watched}, statements)
    return list({subject_of(each): each for each in found if each["value"] is not None}.values())


def bound_of(statement: Claim) -> float:
    """Return the statement's bound on the mean of its loss."""
    value = statement["value"]
    assert value is not None
    return measure_in(statement).loss_at(value)


def in_subgroups(batch: Labelled, column: str, names: Sequence[str]) -> np.ndarray:
    """Return each row's place among the `names` of a column's subgroups, or -1."""
    if batch.cells is None or column not in batch.cells:
        raise GibbscertError(
            f"A requirement is about the subgroups of {column!r}, and {batch.origin} has no such "
            "column. Add it."
        )
    texts = [text or EMPTY for text in batch.cells.texts(column)]
    places = {text: -1 if k is None else k for text, k in surely_of_each(texts, names).items()}
    return np.array([places[text] for text in texts])


def losses_of(
    statement: Claim, decisions: Decisions, classes: Sequence[str], among: np.ndarray | None
) -> np.ndarray:
    """Return the loss of each row that the statement is about. `among` is its subgroup's mask."""
    label = classes.index(statement["class"]) if "class" in statement else None
    return measure_in(statement, label).per_row(decisions).among(among).counted().astype(float)
