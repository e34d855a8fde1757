"""Compare every field of a certificate with the one that its stage makes anew from the same
files."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

from gibbscert.certificate import older
from gibbscert.certificate.findings import Findings
from gibbscert.certificate.schema import Certificate, sentence_digests
from gibbscert.certificate.views import name_of_entry
from gibbscert.config.values import Section
from gibbscert.jobs.job import Job
from gibbscert.methods.shared.spec import CertifySettings, Data, Features, PriorStage
from gibbscert.methods.verification.evidence import Evidence, Stated

SENTENCES = ("assumptions", "warnings", "messages", "problems")
Inputs = TypeVar("Inputs", bound=Section)


def job_of(certificate: Certificate, inputs: Inputs) -> Job[Inputs, CertifySettings]:
    """Return the job that the certificate says it was made by."""
    provenance = certificate["provenance"]
    settings = CertifySettings(
        experiment=certificate["experiment"],
        seed=provenance["seed"],
        delta=certificate["delta"],
        config=provenance["config"],
    )
    return Job(inputs, [], settings, code="")


def network_files(evidence: Evidence) -> dict[str, Any]:
    """Return the files of the rows and of the prior, which every method's last stage reads."""
    rows = Features if evidence.certificate["provenance"]["config"]["features"] else Data
    return {"rows": evidence.file(rows), "prior": evidence.file(PriorStage)}


def counting_sentences(value: Any, key: str = "") -> Any:
    """Return `value` with each list of sentences replaced by its length, since a later release may
    word them otherwise."""
    if isinstance(value, dict):
        return {name: counting_sentences(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return len(value) if key in SENTENCES else list(map(counting_sentences, value))
    return value


def compare(file: str, stated: Any, made: Any, findings: Findings) -> None:
    """Compare two certificates. Their bounds are matched by name, so that a missing one is
    named."""
    expected = {name_of_entry(entry): entry for entry in made["certificates"]}
    names = list(map(name_of_entry, stated["certificates"]))
    if len(names) == len(expected) and set(names) != set(expected):  # a label was altered
        names = list(expected)
    found: dict[str, Any] = {}
    for name, entry in zip(names, stated["certificates"], strict=True):
        if name in found:
            findings.add(f"{file}: {name}: it is listed twice")
        found[name] = entry
    rest = {"certificates": None}
    findings.compare(f"{file}: ", {**stated, **rest, **found}, {**made, **rest, **expected})


def check_copied_sentences(
    stated: Stated, source: Mapping[str, Any], origin: str, findings: Findings
) -> None:
    """Check that the sentences copied from another stored file are still its own, word for word."""
    ours: Any = stated.certificate
    for key in source.keys() & {"assumptions", "warnings"}:
        lost = [sentence for sentence in source[key] if sentence not in ours[key]]
        findings.require(not lost, f"{stated.file}: {key}: one of {origin} is missing or altered")


def check_settings(stated: Stated, last_stage: str, findings: Findings) -> None:
    """Check the certificate's settings against their digest. Do this first, since an altered config
    would send the other checks to the wrong files."""
    certificate = stated.certificate
    if older.traits_of(certificate).digests_settings:
        settings = job_of(certificate, Section()).provenance()["settings"]
        findings.require(
            certificate["provenance"]["stages"][last_stage]["settings"] == settings,
            f"{stated.file}: experiment, delta, provenance.seed or provenance.config is not what "
            "it was made with, by the digest of its settings",
        )


def compare_anew(stated: Stated, content: Certificate, last_stage: str, findings: Findings) -> None:
    """Compare a stored certificate with one that was made anew. The last stage's provenance is
    taken as stated, since it may have run under other code and versions than this check."""
    made: Certificate = json.loads(json.dumps(content))
    stages = made["provenance"]["stages"]
    said = stated.certificate["provenance"]["stages"][last_stage]
    stages[last_stage] = {**said, "device": stages[last_stage]["device"]}
    if last_stage != "combine":
        made["provenance"]["versions"] = said["versions"]
    made["provenance"]["sentences"] = sentence_digests(stated.certificate)
    older.cut_back(made, stated.certificate)
    compare(stated.file, counting_sentences(stated.certificate), counting_sentences(made), findings)
