"""Check an audit's certificate against outcomes.h5, and both against the audited table."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gibbscert.auditing import sample as samples
from gibbscert.auditing.assessment import Budget
from gibbscert.auditing.audit_certificate import checksum, figures_of
from gibbscert.auditing.audit_tables import Request, audited_in, counted_in, read_sample, read_table
from gibbscert.auditing.audited import sample_of
from gibbscert.auditing.sample import Sample
from gibbscert.base import hdf5
from gibbscert.base.files import read_json
from gibbscert.certificate import older
from gibbscert.certificate.findings import Findings
from gibbscert.certificate.schema import OF_STATEMENTS, AuditCertificate, check_fields, model_claims
from gibbscert.certificate.sums import check_claims
from gibbscert.data.dataset import Subgroups
from gibbscert.data.levels import meaning
from gibbscert.data.readers.files import content_sha256

_ALWAYS_UNCHECKED = (
    "that the rows are independent, and from the distribution that the model will meet",
    "that the model never saw them, and that the outputs in the file are the model's",
    "that the targets and δ were chosen before these rows were seen, and no audit discarded",
    "report.html, on which nothing rests",
)


def table_of(folder: Path, given: Path | None) -> Path | None:
    """Return the audited table: the one given, or else where it was, or beside or in the folder."""
    if given or not (path := read_json(folder / "certificate.json").get("data", {}).get("path")):
        return given
    places = Path(path), folder / Path(path).name, folder.absolute().parent / Path(path).name
    return next((place for place in places if place.exists()), None)


def cannot_check(folder: Path, table: Path | None) -> list[str]:
    """Return what no files can show, for an audit that has verified."""
    if table_of(folder, table) or "sha256" not in read_json(folder / "certificate.json")["data"]:
        return list(_ALWAYS_UNCHECKED)
    absent = "the digest of the audited table, which is not here; name it with --table"
    return [absent, *_ALWAYS_UNCHECKED]


def _with_merged_subgroups(sample: Sample, stored: Sample) -> Sample:
    """Return the sample with one subgroup, under its stored name, for values like `F` and `f`."""
    merged = {}
    for column, (names, of_row) in sample.subgroups.items():
        kept = stored.subgroups[column].names
        places = {meaning(name): place for place, name in enumerate(kept)}
        moved = np.array([places[meaning(name)] for name in names], np.uint8)
        merged[column] = Subgroups(kept, moved[of_row])
    return replace(sample, subgroups=merged)


def _sample_by_meanings(table: Path, request: Request, stored: Sample) -> Sample:
    """Return the sample of an audit that did not keep spellings apart. The stored classes settle
    each spelling, independence is not checked again, and thresholds are on the exact scores."""
    request = request.model_copy(update={"classes": stored.classes, "independent": True})
    rows = read_table(table, request)
    audited = audited_in(rows)
    audited.rule.pop("digits", None)
    sample = sample_of(audited, request, *counted_in(rows, audited))
    return _with_merged_subgroups(sample, stored)


def _check_table(
    certificate: AuditCertificate, stored: Sample, table: Path, findings: Findings
) -> None:
    """Check that `table` is the audited file, and that reading it again gives the stored
    outcomes."""
    if not table.exists() or content_sha256(table) != certificate["data"].get("sha256"):
        findings.add(f"data.sha256: {table} is not the file that was audited")
        return
    request = Request(**certificate["provenance"]["config"])
    if older.traits_of(certificate).keeps_spellings:
        sample, _ = read_sample(table, request)
    else:
        sample = _sample_by_meanings(table, request, stored)
    same = sample.digest() == certificate["provenance"]["outcomes_digest"]
    findings.require(same, f"{samples.FILE}: it does not follow from {table}")


def verify_audit(folder: Path, table: Path | None = None) -> list[str]:
    """Return what differs between an audit's certificate and its files; empty if nothing does."""
    findings, name = Findings(), "certificate.json"
    with findings.checking(name):
        stated: Any = read_json(folder / name)
        check_fields(stated, folder / name)
        provenance, sample = (
            stated["provenance"],
            Sample.of(hdf5.read(folder / samples.FILE, samples.KIND)),
        )
        same = sample.digest() == provenance["outcomes_digest"]
        findings.require(same, f"{samples.FILE} is not the file that was certified")
        budget = Budget(stated["delta"], stated["candidates"])
        tries, claims = stated.get("tries", ()), model_claims(stated)
        made = json.loads(
            json.dumps(figures_of(sample, provenance["config"], budget, tries, claims))
        )
        older.cut_back(made, stated)
        own = {key: stated[key] for key in (*made, "claims", *OF_STATEMENTS) if key in stated}
        findings.compare(f"{name}: ", own, made)
        findings.compare(f"{name}: data.classes", stated["data"]["classes"], sample.classes)
        check_claims(stated, findings, name)
        unedited = checksum(stated) == provenance["checksum"]
        findings.require(unedited, f"{name}: it was edited, by its checksum")
        if found := table_of(folder, table):
            _check_table(stated, sample, found, findings)
    return findings.lines()
