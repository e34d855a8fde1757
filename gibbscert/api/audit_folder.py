"""Keep an audit in a folder, and recognise its rows in a later one. Nothing here needs torch.

Its lock, its record of repeated runs and its replacement of a result are those of `certify`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gibbscert.api.result import Certification, files_of_audit
from gibbscert.auditing import sample as samples
from gibbscert.auditing.assessment import Budget
from gibbscert.auditing.audit_certificate import audit_certificate
from gibbscert.auditing.audited import Audited, output_columns
from gibbscert.auditing.predictions import GROUP_SEED
from gibbscert.auditing.sample import Sample
from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import digest_of, read_json
from gibbscert.base.user_files import is_nonempty_file, would_overwrite_user_file
from gibbscert.certificate import older
from gibbscert.certificate.schema import check_fields, is_audit
from gibbscert.config.guarantees import Asked, Chance
from gibbscert.config.messages import validated
from gibbscert.config.schema import Try
from gibbscert.config.values import Count, Section
from gibbscert.data.columns import Column, array_columns, exact_stand_ins
from gibbscert.data.marks import label_marks, marks_of, row_digests, sequence_digest
from gibbscert.report.page import AUDIT_TITLE
from gibbscert.run import handover, ownership, tries
from gibbscert.run.tries import Attempt, identifying


class Terms(Section):
    delta: Chance
    candidates: Count


def budget_of(delta: float | str, candidates: int) -> Budget:
    terms = validated(Terms, {"delta": delta, "candidates": candidates}, "")
    return Budget(terms.delta, terms.candidates)


def require_free(folder: Path) -> None:
    """Refuse a folder in which an audit would replace anything but an earlier audit."""
    mend = "Use another folder, or move it away."
    if folder.is_file():
        raise GibbscertError(f"{folder} is a file. Name a folder for the audit.")
    ownership.require_artifacts(
        folder, ["certificate.json", samples.FILE, tries.EARLIER_RUNS_FILE], mend
    )
    certificate, page = folder / "certificate.json", folder / "report.html"
    earlier = is_nonempty_file(certificate) and is_audit(read_json(certificate))
    if (is_nonempty_file(certificate) and not earlier) or (
        folder / ownership.COMMANDS_CONFIG
    ).exists():
        raise GibbscertError(f"{folder} holds a result of `certify`. {mend}")
    if is_nonempty_file(page) and AUDIT_TITLE.encode() not in page.read_bytes():
        raise would_overwrite_user_file(page, mend)


def _labels(y: np.ndarray, classes: Sequence[str]) -> np.ndarray:
    """Return numbers for the labels that do not depend on which other classes a model has."""
    return exact_stand_ins(classes)[y] if classes else y + 0


def _attempt(
    folder: Path, sample: Sample, config: Mapping[str, Any], budget: Budget, marks: Sequence[str]
) -> Attempt:
    """Return the record of an audit as a run on its rows. Another order of the rows is the same
    run, unless other rows then count.
    """
    asked = identifying(Asked.among(config), sample.classes)
    subgroups = (Column("", each.of_row + 0.0, True) for each in sample.subgroups.values())
    other = [] if sample.outputs.against is None else array_columns(sample.outputs.against + 0.0)
    rows = np.sort(row_digests([*output_columns(sample.outputs), *subgroups, *other]))
    below = sample.rule.get("abstain_below")
    identity = digest_of([asked, below, budget.delta, sequence_digest(rows)])[:16]
    own = Try(id=identity, seed=GROUP_SEED, candidates=budget.candidates)
    return Attempt(folder, own, [*marks, *label_marks(_labels(sample.outputs.y, sample.classes))])


def _record_earlier(folder: Path) -> None:
    """Record the audit that is about to be replaced, if its release kept no list of them."""
    if not all(is_nonempty_file(folder / name) for name in ("certificate.json", samples.FILE)):
        return
    earlier = read_json(folder / "certificate.json")
    if is_audit(earlier) and not older.traits_of(earlier).lists_repeated_runs:
        check_fields(earlier, folder / "certificate.json")
        sample = Sample.of(hdf5.read(folder / samples.FILE, samples.KIND))
        budget = Budget(earlier["delta"], earlier["candidates"])
        file = [earlier["data"]["sha256"]] if "sha256" in earlier["data"] else []
        _attempt(folder, sample, earlier["provenance"]["config"], budget, file).record()


def _attempt_in(
    folder: Path, sample: Sample, audited: Audited, asked: Asked, budget: Budget, sha256: str | None
) -> Attempt:
    """Return the record of this audit in `folder`. `sha256` is that of its table, if it has one."""
    _record_earlier(folder)
    columns, y = audited.columns(), _labels(audited.outputs.y, audited.classes)
    marks = marks_of(columns or output_columns(audited.outputs), y) + label_marks(y, columns)
    return _attempt(folder, sample, asked.as_json(), budget, [*marks, *filter(None, [sha256])])


def concluded(
    sample: samples.Sample,
    audited: Audited,
    asked: Asked,
    budget: Budget,
    about: Mapping[str, str],
    folder: Path | None,
) -> Certification:
    """Return the audit of a sample. A `folder` keeps it, and records it as a run on these rows."""
    if folder is None:
        certificate = audit_certificate(sample, audited, asked, budget, about, ())
        return Certification(certificate, _sample=sample)
    with ownership.owning(folder):
        require_free(folder)
        attempt = _attempt_in(folder, sample, audited, asked, budget, about.get("sha256"))
        shown = [each.as_json() for each in attempt.tries()]
        certificate = audit_certificate(sample, audited, asked, budget, about, shown)
        result = Certification(certificate, _sample=sample)
        attempt.record()
        handover.replace_results(folder, files_of_audit(result))
    return result
