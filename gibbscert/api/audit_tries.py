"""What makes an audit a try of its own, and by what its folder knows the rows again."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gibbscert.auditing import sample as samples
from gibbscert.auditing.assessment import Budget
from gibbscert.auditing.audited import Audited, output_columns
from gibbscert.auditing.predictions import GROUP_SEED
from gibbscert.auditing.sample import Sample
from gibbscert.base import hdf5
from gibbscert.base.files import digest_of, read_json
from gibbscert.base.user_files import holds_something
from gibbscert.certificate import older
from gibbscert.certificate.schema import check_fields, is_audit
from gibbscert.config.guarantees import Asked
from gibbscert.config.schema import Try
from gibbscert.data.columns import Column, exact_stand_ins
from gibbscert.data.marks import label_marks, marks_of, row_digests, sequence_digest
from gibbscert.run.tries import Attempt, identifying


def _labels(y: np.ndarray, classes: Sequence[str]) -> np.ndarray:
    """Return numbers for the labels that do not depend on which other classes a model has."""
    return exact_stand_ins(classes)[y] if classes else y


def _attempt(
    folder: Path, sample: Sample, config: Mapping[str, Any], budget: Budget, marks: Sequence[str]
) -> Attempt:
    """Another order of the rows is the same try, unless it changes which of them count."""
    asked = identifying(Asked.among(config))
    subgroups = (Column("", each.of_row + 0.0, True) for each in sample.subgroups.values())
    rows = np.sort(row_digests([*output_columns(sample.outputs), *subgroups]))
    below = sample.rule.get("abstain_below")
    identity = digest_of([asked, below, budget.delta, sequence_digest(rows)])[:16]
    own = Try(id=identity, seed=GROUP_SEED, candidates=budget.candidates)
    return Attempt(folder, own, [*marks, *label_marks(_labels(sample.outputs.y, sample.classes))])


def _record_earlier(folder: Path) -> None:
    """Record the audit that is about to be replaced, if its release kept no list of them."""
    if not all(holds_something(folder / name) for name in ("certificate.json", samples.FILE)):
        return
    earlier = read_json(folder / "certificate.json")
    if is_audit(earlier) and not older.traits_of(earlier).lists_tries:
        check_fields(earlier, folder / "certificate.json")
        sample = Sample.of(hdf5.read(folder / samples.FILE, samples.KIND))
        budget = Budget(earlier["delta"], earlier["candidates"])
        file = [earlier["data"]["sha256"]] if "sha256" in earlier["data"] else []
        _attempt(folder, sample, earlier["provenance"]["config"], budget, file).record()


def attempt_in(
    folder: Path, sample: Sample, audited: Audited, asked: Asked, budget: Budget, sha256: str | None
) -> Attempt:
    """Return this audit as a try in `folder`. `sha256` is that of its table, if it has one."""
    _record_earlier(folder)
    columns, y = audited.columns(), _labels(audited.outputs.y, audited.classes)
    marks = marks_of(columns or output_columns(audited.outputs), y) + label_marks(y, columns)
    return _attempt(folder, sample, asked.as_json(), budget, [*marks, *filter(None, [sha256])])
