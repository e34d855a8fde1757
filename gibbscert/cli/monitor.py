"""`gibbscert monitor`: with labels, an alarm once a bound is exceeded; without, any drift."""

import math
from argparse import Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from gibbscert.artifacts.audit import is_audit
from gibbscert.artifacts.certificate import is_rigorous
from gibbscert.artifacts.files import cannot_write, read_json
from gibbscert.base.errors import GibbscertError
from gibbscert.delivery.stored import delivering_folder
from gibbscert.monitoring import batches, drift
from gibbscert.monitoring.watch import FOLDER, Watch
from gibbscert.readers.reading import Reading
from gibbscert.report import statements
from gibbscert.report.wording import printable

NO_PROOF = (
    "This proves nothing about the error: it can rise while no column moves, and stay as it was "
    "while they do. Only labels can show that."
)
UNBIASED = "Which rows get a label, and when, must not depend on whether the model was right."


def _read(given: Namespace) -> tuple[Mapping[str, Any], batches.Batch]:
    folder, reading = (
        given.folder,
        Reading(given.decimal, given.encoding, given.sheet, given.header),
    )
    named = batches.Naming(given.id, given.group)
    file: Path = folder / "certificate.json"
    if file.is_file() and is_audit(certificate := read_json(file)):
        return certificate, batches.of_audit(folder, certificate, given.rows, reading, named)
    own = delivering_folder(folder)
    certificate = read_json(own / "certificate.json")
    return certificate, batches.of_network(own, certificate, given.rows, reading, named)


def _standing(watch: Watch, certificate: Mapping[str, Any]) -> Iterator[str]:
    for (statement, *_), track in zip(watch.watched, watch.tracks, strict=True):
        claim = statements.in_words(statement, certificate)
        seen = statements.seen_in({**statement, "sum": track["sum"], "count": track["seen"]})
        if alarm := track["alarm"]:
            yield f"ALARM: it no longer holds that the {claim}. So far: {seen}."
            yield f"  The evidence sufficed after {alarm['after']:,} of them, in {alarm['file']}."
        else:
            evidence, needed = math.exp(track["log_evidence"]), math.exp(watch.log_threshold)
            yield f"No alarm. The certificate says that the {claim}. So far: {seen}."
            yield f"  The evidence against it is {evidence:.3g}, and an alarm takes {needed:.3g}."
    if watch.alarmed:
        yield f"If the bounds held, the chance of ever an alarm was at most {watch.alpha:g}."
    else:
        yield "Silence certifies nothing."
    if not is_rigorous(certificate):
        yield "Warning: the certificate's tries are not paid for, so it may never have held."


def _counted(watch: Watch, batch: batches.Batch, path: Path) -> Iterator[str]:
    assert batch.labelled is not None
    name, labelled, counted = (
        path.name,
        len(batch.labelled.contents),
        watch.add(batch.labelled, path),
    )
    if not counted:
        yield (
            f"{name}: all its {labelled:,} labelled rows or their groups were certified or "
            "counted before."
        )
    elif counted < labelled:
        why = "came before" if batch.labelled.groups is None else "are of groups that count once"
        yield f"{name}: {counted:,} of {labelled:,} labelled rows count; the others {why}."
    else:
        yield f"{name}: {counted:,} labelled rows count."
    if labelled < batch.rows:
        yield f"Warning: {batch.rows - labelled:,} rows have no label. {UNBIASED}"


def main(given: Namespace) -> int:
    if given.alpha is not None and not 0 < given.alpha < 1:
        raise GibbscertError(f"--alpha must lie strictly between 0 and 1, not {given.alpha:g}.")
    certificate, batch = _read(given)
    name, changes = given.rows.name, list(drift.changes(batch.compared))
    if batch.labelled is None:
        watch, label = (
            Watch(given.folder, certificate, given.alpha),
            certificate["data"].get("label"),
        )
        why = f"have no label{f' in a column {label!r}' * bool(label)}"
        lines = [f"{name}: its {batch.rows:,} rows {why}, so none is counted."]
        lines += [*(changes or ["No column has drifted or died."]), NO_PROOF]
        lines += _standing(watch, certificate) if watch.ledger.batches else []
    else:
        try:
            with FileLock(given.folder / FOLDER / ".lock"):
                watch = Watch(given.folder, certificate, given.alpha)
                lines = [
                    *_counted(watch, batch, given.rows),
                    *_standing(watch, certificate),
                    *changes,
                ]
        except OSError as error:
            raise cannot_write(given.folder / FOLDER, error) from None
    print("\n".join(map(printable, [*lines, *(f"Warning: {each}" for each in batch.warnings)])))
    return int(watch.alarmed)
