"""The result of an audit, and its folder. Nothing here needs torch."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gibbscert.api.audit_tries import attempt_in
from gibbscert.api.guaranteed import Guaranteed
from gibbscert.auditing import sample as samples
from gibbscert.auditing.assessment import Budget
from gibbscert.auditing.audit_certificate import audit_certificate
from gibbscert.auditing.audited import Audited
from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import json_text, read_json
from gibbscert.base.user_files import holds_something, not_ours
from gibbscert.certificate.audit import AuditCertificate, is_audit
from gibbscert.certificate.claims import Claim, overall
from gibbscert.config.guarantees import Asked
from gibbscert.config.messages import validated
from gibbscert.config.values import Count, Probability, Section
from gibbscert.report import audit_page
from gibbscert.run import handover, ownership, tries


class Terms(Section):
    delta: Probability
    candidates: Count


def budget_of(delta: float, candidates: int) -> Budget:
    terms = validated(Terms, {"delta": delta, "candidates": candidates}, "")
    return Budget(terms.delta, terms.candidates)


class ClassBound(NamedTuple):
    rows: int
    errors: int
    value: float


def _class_bound(statement: Claim) -> ClassBound:
    value = statement["value"]
    if value is not None and statement["side"] == "at_least":
        value = 1 - value
    return ClassBound(statement["count"], round(statement["sum"]), 1.0 if value is None else value)


@dataclass(frozen=True)
class Audit(Guaranteed):
    """`value` holds with probability 1 - δ. So do `per_class` and `balanced`, all at once. If more
    than the error was asked for, all the statements hold together."""

    value: float | None
    errors: int | None
    n: int
    delta: float
    candidates: int
    per_class: Mapping[str, ClassBound]
    balanced: float | None
    assumptions: Sequence[str] = field(repr=False)
    warnings: Sequence[str] = field(repr=False)
    certificate: AuditCertificate = field(repr=False, compare=False)
    _sample: samples.Sample = field(repr=False, compare=False)

    @classmethod
    def of(cls, certificate: AuditCertificate, sample: samples.Sample) -> "Audit":
        statements, classes = certificate["statements"], certificate["data"]["classes"]
        errors, means = (overall(statements, name) for name in ("error", "mean_error"))
        by_class = {each["class"]: each for each in overall(statements, "class_error")}
        rates = [*overall(statements, "sensitivity"), *overall(statements, "specificity")]
        if len(classes) == len(rates) == 2 and not overall(statements, "referred"):
            positive = certificate["rule"]["positive"]
            by_class = {name: rates[0 if k == positive else 1] for k, name in enumerate(classes)}
        per_class = {name: _class_bound(each) for name, each in by_class.items()}
        return cls(
            value=next((each["value"] for each in (*errors, *means)), None),
            errors=next((round(each["sum"]) for each in errors), None),
            n=certificate["n"],
            delta=certificate["delta"],
            candidates=certificate["candidates"],
            per_class=per_class,
            balanced=sum(e.value for e in per_class.values()) / len(classes) if per_class else None,
            assumptions=certificate["assumptions"],
            warnings=certificate["warnings"],
            certificate=certificate,
            _sample=sample,
        )

    def _summary(self) -> str:
        return audit_page.summary(self._judged())

    def _page(self) -> str:
        return audit_page.render(self._judged())

    def _differences(self) -> list[str]:
        from gibbscert.auditing.verification import verify_audit  # scipy.stats is slow to import

        with tempfile.TemporaryDirectory() as folder:
            _write(Path(folder), self)
            return verify_audit(Path(folder))


def require_free(folder: Path) -> None:
    """An audit replaces an earlier audit, and nothing else."""
    mend = "Use another folder, or move it away."
    if folder.is_file():
        raise GibbscertError(f"{folder} is a file. Name a folder for the audit.")
    ownership.require_artifacts(folder, ["certificate.json", samples.FILE, tries.RECORD], mend)
    certificate, page = folder / "certificate.json", folder / "report.html"
    earlier = holds_something(certificate) and is_audit(read_json(certificate))
    if (holds_something(certificate) and not earlier) or (
        folder / ownership.COMMANDS_CONFIG
    ).exists():
        raise GibbscertError(f"{folder} holds a result of `certify`. {mend}")
    if holds_something(page) and audit_page.TITLE.encode() not in page.read_bytes():
        raise not_ours(page, mend)


def _write(folder: Path, result: Audit) -> None:
    stored = result._sample.as_artifact()
    contents = {
        samples.FILE: hdf5.as_bytes(samples.KIND, stored.arrays, stored.meta),
        "report.html": result.report().encode(errors="backslashreplace"),
        "certificate.json": json_text(result.certificate).encode(errors="backslashreplace"),
    }
    handover.hand_over(folder, contents)


def concluded(
    sample: samples.Sample,
    audited: Audited,
    asked: Asked,
    budget: Budget,
    about: Mapping[str, str],
    folder: Path | None,
) -> Audit:
    """Return the audit of a sample. A `folder` keeps it, and counts it among its tries."""
    if folder is None:
        return Audit.of(audit_certificate(sample, audited, asked, budget, about, ()), sample)
    with ownership.owning(folder):
        require_free(folder)
        attempt = attempt_in(folder, sample, audited, asked, budget, about.get("sha256"))
        shown = [each.as_json() for each in attempt.tries()]
        result = Audit.of(audit_certificate(sample, audited, asked, budget, about, shown), sample)
        attempt.record()
        _write(folder, result)
    return result
