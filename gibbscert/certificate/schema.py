"""A certificate file, as typed fields. docs/formats.md says what each one means."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NotRequired, cast

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from gibbscert.base.files import digest_of, read_json, write_json
from gibbscert.certificate import older
from gibbscert.certificate.audit import is_audit
from gibbscert.certificate.claims import AUDIT, Claim, TradeOff, Verdict, about_model
from gibbscert.certificate.entries import Entry
from gibbscert.certificate.sections import Comparison, Methods, Scores
from gibbscert.certificate.tries import tries_are_paid
from gibbscert.measures.decisions import Rule


class Rows(TypedDict):
    classes: list[str]
    held_out: int
    notes: list[str]
    majority_error: NotRequired[float]  # of a regression, the error of the median label
    label: NotRequired[str]
    inputs: NotRequired[list[str]]
    group: NotRequired[str]
    sha256: NotRequired[str]


class Provenance(TypedDict):
    seed: int
    config: dict[str, Any]
    data_digest: str
    versions: dict[str, str | None]
    device: str
    stages: dict[str, dict[str, Any]]
    sentences: NotRequired[dict[str, str]]  # see `sentence_digests`


@with_config(ConfigDict(strict=True, allow_inf_nan=False))
class Certificate(TypedDict):
    format: int
    experiment: str
    n: int
    delta: float
    certificates: list[Entry]
    methods: Methods
    data: Rows
    prior: dict[str, Any]
    candidates: int
    assumption_ids: NotRequired[list[str]]
    assumptions: list[str]
    warnings: list[str]
    provenance: Provenance
    comparison: NotRequired[Comparison]
    delivered: NotRequired[str]
    tries: NotRequired[list[dict[str, Any]]]
    statements: NotRequired[list[Claim]]  # with the next three, if more than errors was asked
    rule: NotRequired[Rule]
    threshold: NotRequired[float]
    trade_offs: NotRequired[list[TradeOff]]
    requirements: NotRequired[list[Verdict]]
    passed: NotRequired[bool]


OF_STATEMENTS = ("statements", "rule", "threshold", "trade_offs", "requirements", "passed")


def read_certificate(path: Path) -> Certificate:
    """Only `verify` checks the fields."""
    return cast(Certificate, read_json(path))


def delivered_by(certificate: Certificate) -> str | None:
    """The method whose network `load` gives."""
    with_network = (
        name for name, each in sections_of(certificate).items() if "network_digest" in each
    )
    return certificate.get("delivered", next(with_network, None))


def _method_of_model(certificate: Mapping[str, Any]) -> str | None:
    return AUDIT if is_audit(certificate) else delivered_by(cast(Certificate, certificate))


def claims_of(certificate: Mapping[str, Any]) -> list[Claim]:
    """Return all the claims of a result's or an audit's certificate, of any format."""
    if "claims" in certificate:
        return list(certificate["claims"])
    return older.claims_in(certificate, _method_of_model(certificate))


def model_claims(certificate: Mapping[str, Any]) -> list[Claim]:
    """Return the claims about the model that `predict` uses, or about the audited model."""
    return about_model(claims_of(certificate), _method_of_model(certificate))


def is_rigorous(certificate: Mapping[str, Any]) -> bool:
    """Return False if the rows were tried more often than was declared."""
    if is_audit(certificate):  # it may have statements and no entry
        return tries_are_paid(certificate.get("tries"), certificate["candidates"])
    return all(entry["status"] != "unpaid_tries" for entry in certificate["certificates"])


def sentence_digests(certificate: Certificate) -> dict[str, str]:
    """They show that a sentence was altered, without holding a later release to its words."""
    assumptions = [each["assumptions"] for each in certificate["certificates"]]
    digests = {
        "assumptions": digest_of([certificate["assumptions"], *assumptions]),
        "warnings": digest_of(certificate["warnings"]),
    }
    if "passed" in certificate and "statements" in certificate:  # `verify` goes by their measures
        digests["measures"] = digest_of([each["measure"] for each in certificate["statements"]])
    return digests


def write_certificate(path: Path, certificate: Certificate) -> None:
    provenance = {**certificate["provenance"], "sentences": sentence_digests(certificate)}
    write_json(path, {**certificate, "provenance": provenance})


def network_kind(method: str) -> str:
    """Also the stem of the file in the method's folder. Gibbs keeps several networks in one."""
    return "networks" if method == "gibbs" else "network"


def network_digest(certificate: Certificate, method: str) -> str:
    section: Any = sections_of(certificate)[method]
    return str((section["drawn"] if method == "gibbs" else section)["network_digest"])


def sections_of(certificate: Certificate) -> dict[str, Scores]:
    """`methods`, for a name that is known only at run time."""
    return cast(dict[str, Scores], certificate["methods"])
