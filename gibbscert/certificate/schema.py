"""Define, read and write a result's or an audit's certificate.json.

docs/reference/formats.md explains its fields.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NotRequired, cast

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from gibbscert.base.files import damaged, digest_of, read_json, write_json
from gibbscert.certificate import older
from gibbscert.certificate.claims import (
    AUDIT,
    ORIGIN,
    Assessment,
    Claim,
    TradeOff,
    Verdict,
    about_model,
)
from gibbscert.certificate.sections import Comparison, Methods, Scores
from gibbscert.certificate.views import Entry
from gibbscert.config.methods import METHODS
from gibbscert.measures.decisions import Rule


class TrainingRows(TypedDict):
    classes: list[str]
    held_out: int
    notes: list[str]
    # The error of always predicting the commonest class, or the median label.
    majority_error: NotRequired[float]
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


class AuditedRows(TypedDict):
    name: str
    classes: list[str]
    notes: list[str]
    inputs: list[str]  # the table's other columns
    rows: int  # all that were given
    rows_digest: str
    majority_error: NotRequired[float]
    label: NotRequired[str]
    group: NotRequired[str]
    decimal: NotRequired[str]  # the mark that the table's numbers show
    path: NotRequired[str]
    sha256: NotRequired[str]


class AuditProvenance(TypedDict):
    config: dict[str, Any]
    date: str
    version: str
    outcomes_digest: str
    checksum: str  # a digest of all the other fields


class _Shared(TypedDict):
    """The fields that a result's certificate and an audit's have in common."""

    format: int
    n: int
    delta: float
    candidates: int
    claims: NotRequired[list[Claim]]  # `claims_of` has them for the formats that lack this
    certificates: list[Entry]
    assumptions: list[str]
    warnings: list[str]
    tries: NotRequired[list[dict[str, Any]]]
    threshold: NotRequired[float]
    requirements: NotRequired[list[Verdict]]
    passed: NotRequired[bool]


@with_config(ConfigDict(strict=True, allow_inf_nan=False))
class Certificate(_Shared):
    experiment: str
    methods: Methods
    data: TrainingRows
    prior: dict[str, Any]
    assumption_ids: NotRequired[list[str]]
    provenance: Provenance
    comparison: NotRequired[Comparison]
    delivered: NotRequired[str]
    statements: NotRequired[list[Claim]]  # with the next two, if more than errors was asked for
    rule: NotRequired[Rule]
    trade_offs: NotRequired[list[TradeOff]]


@with_config(ConfigDict(strict=True, allow_inf_nan=False))
class AuditCertificate(_Shared, Assessment):
    kind: Literal["audit"]
    together: bool  # all the statements share δ
    data: AuditedRows
    provenance: AuditProvenance


OF_STATEMENTS = ("statements", "rule", "threshold", "trade_offs", "requirements", "passed")


def read_certificate(path: Path) -> Certificate:
    """Return a certificate's content without checking its fields, as only `verify` does."""
    return cast(Certificate, read_json(path))


def is_audit(certificate: Mapping[str, Any]) -> bool:
    return certificate.get("kind") == "audit"


def faults_in(certificate: Mapping[str, Any]) -> list[str]:
    """Return a line for each field that is missing or of another type."""
    try:
        if is_audit(certificate):
            TypeAdapter(AuditCertificate).validate_python(certificate)
        else:
            TypeAdapter(Certificate).validate_python(certificate)
            TypeAdapter(dict[str, Scores]).validate_python(certificate["methods"])
    except ValidationError as error:
        return [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()]
    faults = [
        f"claims.{number}.{key}: Field required"
        for number, claim in enumerate(certificate.get("claims", ()))
        for key in ORIGIN
        if key not in claim
    ]
    methods = [AUDIT] if is_audit(certificate) else list(METHODS)
    return faults or [
        f"{key}.{number}.method: there is no {each['method']!r}"
        for key in ("claims", "certificates")
        for number, each in enumerate(certificate.get(key, ()))
        if each["method"] not in methods
    ]


def check_fields(certificate: Mapping[str, Any], file: Path) -> None:
    """Refuse a certificate that lacks a field, or has one of another type."""
    if faults := faults_in(certificate):
        raise damaged(file, "; ".join(faults[:5]))


def delivered_by(certificate: Certificate) -> str | None:
    """Return the method whose network `predict` and `load` use, or None if no method has one."""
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


def assumptions_behind(claim: Claim, certificate: Mapping[str, Any]) -> list[str]:
    """Return all that a claim rests on: its own assumptions, and then the certificate's."""
    return [*claim["assumptions"], *certificate["assumptions"]]


def is_rigorous(certificate: Mapping[str, Any]) -> bool:
    """Return False if more runs were made on the same rows than `candidates` declared."""
    return all(claim["status"] != "unpaid_tries" for claim in claims_of(certificate))


def sentence_digests(certificate: Certificate) -> dict[str, str]:
    """Return digests of the certificate's assumptions and warnings. They reveal an edited sentence,
    without holding a later release to the same words."""
    assumptions = [each["assumptions"] for each in certificate["certificates"]]
    assumptions += [each["assumptions"] for each in certificate.get("claims", ())]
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
    """Return the kind of a method's network file, which is also its stem. The Gibbs method keeps
    several networks in one file."""
    return "networks" if method == "gibbs" else "network"


def network_digest(certificate: Certificate, method: str) -> str:
    section: Any = sections_of(certificate)[method]
    return str((section["drawn"] if method == "gibbs" else section)["network_digest"])


def sections_of(certificate: Certificate) -> dict[str, Scores]:
    """Return the certificate's `methods`, typed for a name that is known only at run time."""
    return cast(dict[str, Scores], certificate["methods"])
