"""`gibbscert monitor`: with labels, an alarm once a bound is exceeded; without, any drift."""

import math
from argparse import Namespace
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from gibbscert.auditing.monitoring import batches, drift
from gibbscert.auditing.monitoring.prints import Naming
from gibbscert.auditing.monitoring.watch import FOLDER, Track, Watch
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import read_json
from gibbscert.certificate.schema import check_fields, is_audit, is_rigorous, model_claims
from gibbscert.data.readers.cells import Reading
from gibbscert.data.readers.files import content_sha256
from gibbscert.nn.delivery.stored import delivering_folder
from gibbscert.report.wording import has_failed, name_of, printable, seen_in
from gibbscert.run.ownership import owning

NO_PROOF = (
    "This proves nothing about the error: it can rise while no column moves, and stay as it was "
    "while they do. Only labels can show that."
)
UNBIASED = "Which rows get a label, and when, must not depend on whether the model was right."


def _certified(folder: Path) -> tuple[Path, Mapping[str, Any]]:
    """Return the folder of the certified model, and its certificate."""
    file = folder / "certificate.json"
    if file.is_file() and is_audit(certificate := read_json(file)):
        check_fields(certificate, file)
        return folder, certificate
    own = delivering_folder(folder)
    from gibbscert.methods.verification.evidence import (
        parsed,  # it imports torch, as a network will
    )

    try:
        return own, parsed(own / "certificate.json")
    except GibbscertError as error:
        raise GibbscertError(f"The certificate in {own} cannot be read: {error}") from None


def _predictor(own: Path, certificate: Mapping[str, Any]) -> batches.Predictor | None:
    """Return the function that runs the certified network on a file. An audit has none."""
    return None if is_audit(certificate) else partial(_predicted, own)


def _predicted(own: Path, path: Path, reading: Reading) -> batches.Predicted:
    import torch  # an audit's monitor does without

    from gibbscert.nn.delivery.loading import load
    from gibbscert.nn.delivery.network import in_blocks
    from gibbscert.nn.delivery.new_rows import encode_batch

    network = load(own)
    encoded, rows = encode_batch(path, network.description, reading)
    logits = in_blocks(network, torch.tensor(encoded.x)).numpy()
    return batches.Predicted(rows, encoded, logits, network.description)


def _seen(track: Track) -> str:
    if "statement" not in track:
        return f"{track['seen']:,} rows"
    counts: Any = {**track["statement"], "sum": track["sum"], "count": track["seen"]}
    return seen_in(counts)


def _of_track(track: Track) -> Iterator[str]:
    if alarm := track["alarm"]:
        yield f"ALARM: it no longer holds that the {track['claim']}. So far: {_seen(track)}."
        yield f"  The evidence sufficed after {alarm['after']:,} of them, in {alarm['file']}."
    else:
        evidence, needed = math.exp(track["log_evidence"]), math.exp(track["log_needed"])
        yield f"No alarm. The certificate says that the {track['claim']}. So far: {_seen(track)}."
        yield f"  The odds against it stand at {evidence:.3g}, and an alarm takes {needed:.3g}."


def _of_earlier(track: Track, stands: bool) -> str:
    said = f"An earlier certificate in this folder said that the {track['claim']}"
    found = f"an alarm in {track['alarm']['file']}" if track["alarm"] else "no alarm"
    return f"{'ALARM: ' if stands else ''}{said}. It had {found}, with {_seen(track)}."


def _what_is_watched(watch: Watch) -> str:
    certificate, measures = (
        watch.certificate,
        [each["statement"]["measure"] for each in watch.tracks],
    )
    required = [each["text"] for each in certificate.get("requirements", ())]
    names = (name_of(each["statement"], watch.scope) for each in watch.tracks)
    sentence = f"Watched: the {', the '.join(dict.fromkeys(names))}"
    sentence += f", for the requirements {', '.join(required)}." if required else "."
    bounded = (each["measure"] for each in model_claims(certificate) if each["value"] is not None)
    others = [name for name in dict.fromkeys(bounded) if name not in measures]
    return f"{sentence} Not watched: {', '.join(others)}." if others else sentence


def _standing(watch: Watch) -> Iterator[str]:
    for track in watch.tracks:
        yield from _of_track(track)
    yield from (_of_earlier(track, watch.stands(track)) for track in watch.earlier)
    yield _what_is_watched(watch)
    if watch.alarmed:
        yield f"If the bounds held, the chance of ever an alarm was at most {watch.spent:.3g}."
    else:
        yield "Silence certifies nothing."
    if has_failed(watch.certificate):
        yield "Warning: this model missed a requirement or a target when it was certified."
    if not is_rigorous(watch.certificate):
        yield "Warning: the certificate's tries are not paid for, so it may never have held."


def _counted(watch: Watch, batch: batches.NewBatch, given: Namespace) -> str:
    """Count the batch, and return what became of each of its rows."""
    assert batch.labelled is not None
    name, labelled = given.rows.name, len(batch.labelled.outputs.y)
    stamp = f"{name} {given.rows.stat().st_mtime_ns} {content_sha256(given.rows)}"
    counted = watch.add(batch.labelled, name, stamp, Naming(given.id, given.group))
    watch.store()
    naming, others = watch.ledger.naming, labelled - counted.known - counted.rows
    how = f"by their {naming.id!r}" if naming.id else "by their cells"
    if counted.known == labelled:
        said = f"all its {labelled:,} labelled rows were certified or counted before, {how}"
    else:
        said = f"{counted.rows:,} of {labelled:,} labelled rows count"
        said += f"; {counted.known:,} came before, {how}" if counted.known else ""
        said += f"; {others:,} are further rows of groups, which count once" if others else ""
    if labelled < batch.rows:
        batch.warnings.append(f"{batch.rows - labelled:,} rows have no label. {UNBIASED}")
    if counted.in_no_subgroup:
        batch.warnings.append(
            f"{counted.in_no_subgroup:,} rows are of a subgroup that was not certified, so only "
            "the bounds on all rows cover them."
        )
    return f"{name}: {said}."


def _watch(given: Namespace, own: Path, certificate: Mapping[str, Any]) -> Watch:
    watch = Watch(given.folder, own, certificate, given.alpha, _predictor(own, certificate))
    if not watch.tracks:
        raise GibbscertError(
            f"The certificate in {given.folder} has no bound to watch: the rows did not support "
            "its target."
        )
    return watch


def main(given: Namespace) -> int:
    if given.alpha is not None and not 0 < given.alpha < 1:
        raise GibbscertError(f"--alpha must lie strictly between 0 and 1, not {given.alpha:g}.")
    own, certificate = _certified(given.folder)
    watch = _watch(given, own, certificate)
    reading = Reading(given.decimal, given.encoding, given.sheet, given.header)
    batch = batches.read_batch(own, certificate, given.rows, reading, watch.predictor)
    changes = list(drift.changes(batch.compared))
    if batch.labelled is None:
        label = certificate["data"].get("label")
        why = f"have no label in a column {label!r}" if label else "have no label"
        lines = [f"{given.rows.name}: its {batch.rows:,} rows {why}, so none is counted."]
        lines += [*(changes or ["No column has drifted or died."]), NO_PROOF]
        lines += _standing(watch) if watch.ledger.batches or watch.ledger.older else []
    else:
        with owning(given.folder / FOLDER, wait=True):
            watch = _watch(given, own, certificate)  # another run may have counted meanwhile
            lines = [_counted(watch, batch, given), *_standing(watch), *changes]
    print("\n".join(map(printable, [*lines, *(f"Warning: {each}" for each in batch.warnings)])))
    return int(watch.alarmed)
