"""Derive the lists `certificates` and `statements` of certificate.json from its claims.

They are there for users' programs. The library reads the claims.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, NotRequired, cast

from gibbscert.certificate.claims import (
    ORIGIN,
    Assessment,
    Claim,
    Status,
    WithClass,
    WithLambda,
    about_model,
    confidence_term_of,
    find,
    loss_of,
    risk_of,
    rows_of,
    threshold_of,
)

VARIANT_OF_MEASURE = {"class_error": "per_class", "balanced_error": "balanced"}
_OF_PAC_BAYES = ("variant", "beta", "lambda", "one_sided", "joint")


class Entry(WithLambda, WithClass):
    """An item of `certificates`."""

    method: str
    loss: str
    interval: str
    status: Status
    variant: NotRequired[str]
    beta: NotRequired[float]
    bound: str
    value: float
    risk: float
    divergence: float
    confidence_term: float
    selection_cost: float
    delta_split: dict[str, float]
    assumption_ids: NotRequired[list[str]]  # formats 1 to 3 have none
    assumptions: list[str]
    one_sided: NotRequired[bool]
    joint: NotRequired[bool]
    n: NotRequired[int]  # the rows that it rests on, where those are not the certificate's


def as_statement(claim: Claim) -> Claim:
    """Return the fields of a claim that `statements` lists."""
    left_out = {*ORIGIN, *_OF_PAC_BAYES, "loss_limit", "derived_from"}
    if "risk" in claim:
        left_out |= {"risk", "divergence", "confidence_term"}
    return cast(Claim, {key: value for key, value in claim.items() if key not in left_out})


def _as_entry(claim: Claim) -> Entry:
    """Return a claim as an item of the list `certificates`."""
    entry: dict[str, Any] = {"method": claim["method"], "loss": loss_of(claim)}
    copied = (*ORIGIN, *_OF_PAC_BAYES, "class", "bound", "value", "selection_cost")
    entry |= {key: value for key, value in claim.items() if key in copied}
    entry["risk"], entry["divergence"] = risk_of(claim), claim.get("divergence", 0.0)
    entry["confidence_term"] = confidence_term_of(claim)
    if claim["measure"] in VARIANT_OF_MEASURE:
        entry["variant"] = VARIANT_OF_MEASURE[claim["measure"]]
    if "class" in claim or "risk" not in claim:
        entry["n"] = rows_of(claim)
    return cast(Entry, entry)


def mean_entry(classes: Sequence[Entry]) -> Entry:
    """Return the entry of the balanced error, whose figures are the means of the classes'."""
    balanced: Entry = {
        **classes[0],
        "variant": "balanced",
        "value": fmean(entry["value"] for entry in classes),
        "risk": fmean(entry["risk"] for entry in classes),
        "confidence_term": fmean(entry["confidence_term"] for entry in classes),
    }
    del balanced["class"], balanced["n"]
    return balanced


def entries_of(claims: Sequence[Claim]) -> list[Entry]:
    """Return `certificates` for one method's claims. It lists the bounds on errors and on the
    training loss. A regression that has none of those lists its mean error."""
    listed = {"error", "cross_entropy", *VARIANT_OF_MEASURE}
    if claims and not find(claims, claims[0]["method"]):
        listed.add("mean_error")
    entries: list[Entry] = []
    for claim in claims:
        if claim["measure"] not in listed or "column" in claim or claim["side"] != "at_most":
            continue
        if claim["bound"] == "mean_of_classes":
            entries.append(mean_entry([entry for entry in entries if "class" in entry]))
        else:
            entries.append(_as_entry(claim))
    return entries


def fields_of(assessment: Assessment, claims: Sequence[Claim], method: str) -> dict[str, Any]:
    """Return `statements` and the fields that come with it, for claims that hold together."""
    statements = list(map(as_statement, about_model(claims, method)))
    return {**threshold_of(assessment["rule"]), **assessment, "statements": statements}


def name_of_entry(entry: Entry) -> str:
    """Return the name by which `verify` reports an entry."""
    interval = None if entry["interval"] == "none" else entry["interval"]
    variant = f"class {entry['class']!r}" if "class" in entry else entry.get("variant")
    words = entry["method"], variant, interval, entry["loss"], entry["bound"], "bound"
    return f"certificates[{' '.join(filter(None, words))}]"
