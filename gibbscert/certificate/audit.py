"""The certificate.json of an audit, as typed fields. docs/formats.md says what each one means."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NotRequired

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from gibbscert.base.files import damaged
from gibbscert.certificate.claims import Assessment, Verdict
from gibbscert.certificate.entries import Entry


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
    checksum: str  # of all the other fields


@with_config(ConfigDict(strict=True, allow_inf_nan=False))
class AuditCertificate(Assessment):
    format: int
    kind: Literal["audit"]
    n: int
    delta: float
    candidates: int
    together: bool  # all the statements share δ
    threshold: NotRequired[float]
    requirements: NotRequired[list[Verdict]]  # format 4 has neither this nor `passed`
    passed: NotRequired[bool]
    tries: NotRequired[list[dict[str, Any]]]
    certificates: list[Entry]
    data: AuditedRows
    assumptions: list[str]
    warnings: list[str]
    provenance: AuditProvenance


def check_fields(certificate: Mapping[str, Any], file: Path) -> None:
    """Refuse an audit's certificate that lacks a field, or has one of another type."""
    try:
        TypeAdapter(AuditCertificate).validate_python(certificate)
    except ValidationError as error:
        fault = error.errors()[0]
        raise damaged(file, f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None


def is_audit(certificate: Mapping[str, Any]) -> bool:
    return certificate.get("kind") == "audit"
