"""The check of an audit: its certificate against outcomes.h5, and both against its table."""

import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from gibbscert.auditing import sample as samples
from gibbscert.auditing.assessment import Budget
from gibbscert.auditing.audit_certificate import checksum, figures_of
from gibbscert.auditing.audit_tables import Request, read_sample
from gibbscert.auditing.sample import Sample
from gibbscert.base import hdf5
from gibbscert.base.files import read_json
from gibbscert.certificate.audit import AuditCertificate
from gibbscert.certificate.findings import Findings
from gibbscert.certificate.schema import OF_STATEMENTS
from gibbscert.certificate.statement_sums import check_statements
from gibbscert.data.readers.files import content_sha256
from gibbscert.methods.verification import format_4

CANNOT_CHECK = (
    "that the rows are independent, and from the distribution that the model will meet",
    "that the model never saw them, and that the outputs in the file are the model's",
    "that the targets and δ were chosen without a look at these rows, and no audit discarded",
    "report.html, on which nothing rests",
)


def table_of(folder: Path, given: Path | None) -> Path | None:
    """The audited table: the one given, or else where it was, or beside or in the folder."""
    if given or not (path := read_json(folder / "certificate.json").get("data", {}).get("path")):
        return given
    places = Path(path), folder / Path(path).name, folder.absolute().parent / Path(path).name
    return next((place for place in places if place.exists()), None)


def _check_table(
    certificate: AuditCertificate, stored: Sample, table: Path, findings: Findings
) -> None:
    if not table.exists() or content_sha256(table) != certificate["data"].get("sha256"):
        findings.add(f"data.sha256: {table} is not the file that was audited")
        return
    request = Request(**certificate["provenance"]["config"])
    if certificate["format"] == 4:
        sample = format_4.sample_in(table, request, stored)
    else:
        sample, _ = read_sample(table, request)
    same = sample.digest() == certificate["provenance"]["outcomes_digest"]
    findings.require(same, f"{samples.FILE}: it does not follow from {table}")


def verify_audit(folder: Path, table: Path | None = None) -> list[str]:
    findings, name = Findings(), "certificate.json"
    with findings.checking(name):
        stated: Any = read_json(folder / name)
        TypeAdapter(AuditCertificate).validate_python(stated)
        provenance, sample = (
            stated["provenance"],
            Sample.of(hdf5.read(folder / samples.FILE, samples.KIND)),
        )
        same = sample.digest() == provenance["outcomes_digest"]
        findings.require(same, f"{samples.FILE} is not the file that was certified")
        budget = Budget(stated["delta"], stated["candidates"])
        tries, statements = stated.get("tries", ()), stated["statements"]
        made = json.loads(
            json.dumps(figures_of(sample, provenance["config"], budget, tries, statements))
        )
        own = {key: stated[key] for key in (*made, *OF_STATEMENTS) if key in stated}
        findings.compare(f"{name}: ", own, made)
        findings.compare(f"{name}: data.classes", stated["data"]["classes"], sample.classes)
        check_statements(statements, stated["delta"], stated["together"], findings, name)
        unedited = checksum(stated) == provenance["checksum"]
        findings.require(unedited, f"{name}: it was edited, by its checksum")
        if found := table_of(folder, table):
            _check_table(stated, sample, found, findings)
    return findings.lines()
