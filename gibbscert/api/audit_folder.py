"""The folder that keeps an audit. Nothing here needs torch."""

from collections.abc import Mapping
from pathlib import Path

from gibbscert.api.audit_tries import attempt_in
from gibbscert.api.result import Certification, files_of_audit
from gibbscert.auditing import sample as samples
from gibbscert.auditing.assessment import Budget
from gibbscert.auditing.audit_certificate import audit_certificate
from gibbscert.auditing.audited import Audited
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import read_json
from gibbscert.base.user_files import holds_something, not_ours
from gibbscert.certificate.schema import is_audit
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


def concluded(
    sample: samples.Sample,
    audited: Audited,
    asked: Asked,
    budget: Budget,
    about: Mapping[str, str],
    folder: Path | None,
) -> Certification:
    """Return the audit of a sample. A `folder` keeps it, and counts it among its tries."""
    if folder is None:
        certificate = audit_certificate(sample, audited, asked, budget, about, ())
        return Certification(certificate, _sample=sample)
    with ownership.owning(folder):
        require_free(folder)
        attempt = attempt_in(folder, sample, audited, asked, budget, about.get("sha256"))
        shown = [each.as_json() for each in attempt.tries()]
        certificate = audit_certificate(sample, audited, asked, budget, about, shown)
        result = Certification(certificate, _sample=sample)
        attempt.record()
        handover.hand_over(folder, files_of_audit(result))
    return result
