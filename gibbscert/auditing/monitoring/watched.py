"""The bounds that a monitor watches, and each row's loss under them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gibbscert.auditing import measures as certified
from gibbscert.auditing.monitoring.batches import Labelled
from gibbscert.auditing.predictions import surely_of_each
from gibbscert.base.errors import GibbscertError
from gibbscert.certificate.claims import Claim, overall, required_by, subject_of
from gibbscert.certificate.schema import model_claims
from gibbscert.certificate.views import as_statement
from gibbscert.data.subgroups import EMPTY
from gibbscert.measures.decisions import Decisions

_PLAIN = (certified.Error(), certified.AnsweredError(), certified.Referred(), *certified.RATES)
# The loss of a group's random row has the same mean as the mean over its rows.
_LOSSES = {**{each.name: each for each in _PLAIN}, "group_error": certified.Error()}


def promised_in(certificate: Mapping[str, Any], *, required: bool = True) -> list[Claim]:
    """Return the bounds on the error, on each target that was reached, and on what was `required`.
    A balanced error is no mean over rows, so the classes' errors stand in for it."""
    statements = list(map(as_statement, model_claims(certificate)))
    found = overall(statements, "error") or overall(statements, "mean_error")
    whole = (each for each in statements if "column" not in each)
    found += [each for each in whole if "target" in each or each["measure"] == "answered_error"]
    for each in certificate.get("requirements", ()) if required else ():
        balanced = each["measure"] == "balanced_error"
        found += overall(statements, "class_error") if balanced else required_by(each, statements)
    return list({subject_of(each): each for each in found if each["value"] is not None}.values())


def bound_of(statement: Claim) -> float:
    """Return the statement's bound on the mean of its loss."""
    value = statement["value"]
    assert value is not None
    return 1 - value if statement["side"] == "at_least" else value / statement.get("clip", 1)


def _loss(statement: Claim, classes: Sequence[str]) -> certified.CertifiedLoss:
    label = classes.index(statement["class"]) if "class" in statement else None
    if "clip" in statement:
        return certified.ClippedError(statement["clip"])
    if statement["measure"] == "coverage":
        return certified.Uncovered(label)
    return _LOSSES[statement["measure"]] if label is None else certified.ClassError(label)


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
    per_row = _loss(statement, classes).per_row(decisions)
    return (per_row if among is None else per_row.among(among)).counted().astype(float)
