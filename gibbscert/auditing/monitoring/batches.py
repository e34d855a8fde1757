"""Read a new batch of rows as the certified ones were read, and get the model's outputs on it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gibbscert.auditing import audit_tables, other_model
from gibbscert.auditing import sample as samples
from gibbscert.auditing.audited import Abstention, Audited, contents_of, output_columns
from gibbscert.auditing.monitoring.drift import Compared
from gibbscert.auditing.predictions import Outcomes, outcomes_among
from gibbscert.auditing.scores import are_probabilities
from gibbscert.auditing.verification import table_of
from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.certificate import older
from gibbscert.certificate.folders import evidence_of
from gibbscert.certificate.schema import is_audit
from gibbscert.data import numeric_labels, numeric_targets
from gibbscert.data.arrays import Y, label_cells
from gibbscert.data.columns import Column, array_columns, columns_of
from gibbscert.data.encoding import Encoded
from gibbscert.data.labels import label_texts
from gibbscert.data.levels import outside
from gibbscert.data.marks import row_digests, sequence_digest
from gibbscert.data.readers.cells import Arrays, Cells, Reading
from gibbscert.data.readers.files import Source, content_sha256
from gibbscert.data.readers.numbers import EMPTY, decimal_marks
from gibbscert.measures import outputs as made
from gibbscert.measures.outputs import Outputs

MOST_COMPARED = 2000  # numbers in a row of an array, past which only their mean is compared

# The parts of data.h5 whose rows the model may have seen.
SEEN = ("train", "slice", "companions", "learning")


class Predicted(NamedTuple):
    """The rows of a file, and a certified network's logits on them."""

    rows: Cells | Arrays  # as they were read
    encoded: Encoded
    logits: np.ndarray
    description: Mapping[str, Any]  # the network's


Predictor = Callable[[Source, Reading], Predicted]


@dataclass
class Labelled:
    """The rows of a batch that have a label."""

    origin: str
    outputs: Outputs
    contents: Sequence[Column]  # the label, with a network's inputs or an audited model's outputs
    inputs: Sequence[Column]  # what the model saw of them and said, as far as the file shows
    cells: Cells | None = None  # unless they are arrays
    own_columns: Sequence[str] = ()  # the names of the label's and the outputs' columns
    leading_certified: int = 0  # how many of the first rows are the certified file's


@dataclass
class NewBatch:
    rows: int
    compared: list[Compared]
    labelled: Labelled | None = None
    warnings: list[str] = field(default_factory=list)


def _with_labels(
    cells: Cells, label: str | None, classes: Sequence[str]
) -> tuple[Cells | None, np.ndarray]:
    """Return the table without the rows whose label is empty, or None if none is left, and the
    indices of the rows that were kept."""
    if label is None or label not in cells:
        return None, np.empty(0, int)
    blank = EMPTY.difference(name.lower() for name in classes)
    kept = np.flatnonzero([text.lower() not in blank for text in cells.texts(label)])
    if len(kept) in (0, len(cells.lines)):
        return cells if len(kept) else None, kept
    columns = [[column[k] for k in kept.tolist()] for column in cells.columns]
    return replace(cells, columns=columns, lines=[cells.lines[k] for k in kept.tolist()]), kept


def _reading(given: Reading, certified: Mapping[str, Any], path: Source) -> Reading:
    """Return the options that the certified file was read with, unless the user gives others."""
    is_workbook = isinstance(path, Path) and path.suffix.lower() in (".xlsx", ".xlsm")
    keys = ["decimal", "encoding", "header", *(["sheet"] if is_workbook else [])]
    taken: dict[str, Any] = {key: certified.get(key) for key in keys if getattr(given, key) is None}
    return given._replace(**taken)


def _decimal(cells: Cells, columns: Sequence[str], certified: str | None) -> str | None:
    """Return the mark that the certified file showed, unless a cell of the batch contradicts it."""
    present = [name for name in columns if name in cells]
    if certified is None or not present:
        return None
    marks = decimal_marks(cells, present, None, dict.fromkeys(present, certified))
    return certified if set(marks.values()) == {certified} else None


def _outputs_compared(before: Outputs, now: Outputs) -> list[Compared]:
    """Return each of the model's outputs that both sets of rows have, paired for a test of
    drift."""
    names = {
        "predicted": "prediction",
        "value": "prediction",
        "score": "score",
        "confidence": "score",
        "low": "low end",
        "high": "high end",
    }
    return [
        Compared(f"the {name}", getattr(before, key), getattr(now, key), key != "predicted")
        for key, name in names.items()
        if getattr(before, key) is not None and getattr(now, key) is not None
    ]


def _audited_outputs(folder: Path) -> Outputs:
    return samples.Sample.of(hdf5.read(folder / samples.FILE, samples.KIND)).outputs


def _require_probabilities(scores: np.ndarray | None, origin: str) -> None:
    """Refuse scores outside [0, 1]. It is called when the certified rule is on a softmax."""
    if scores is not None and not are_probabilities(scores[np.isfinite(scores)]):
        raise GibbscertError(
            f"The certified rule is on the softmax of the model's logits, and {origin} has scores "
            "outside 0 to 1. Give the probabilities."
        )


def _of_audit(
    folder: Path, certificate: Mapping[str, Any], path: Source, reading: Reading
) -> NewBatch:
    """Return a batch for an audited model. The file has the model's outputs in the same columns as
    the audited file had."""
    config, data = certificate["provenance"]["config"], certificate["data"]
    classes, reading = data["classes"], _reading(reading, config, path)
    options = {key: getattr(reading, key) for key in ("decimal", "encoding", "sheet", "header")}
    if not older.traits_of(certificate).keeps_spellings:  # `F` may stand for the label `f`
        options["classes"] = classes
    request, before = audit_tables.Request(**{**config, **options}), _audited_outputs(folder)
    # A rule without a level has a mark at most. Format 4 took even `90%` for one.
    abstention = None if "abstain_below" in certificate["rule"] else Abstention(request.abstain)
    table = audit_tables.read_table(path, request, abstention)
    cells, label = table.cells, table.label
    if table.against and table.against not in cells:  # only a requirement on it needs that
        request.against = table.against = None
    request.decimal = request.decimal or _decimal(cells, table.numeric_columns, data.get("decimal"))
    labelled, _ = _with_labels(cells, label, classes)
    audited = labelled and audit_tables.audited_in(replace(table, cells=labelled), classes)
    every = Audited(before) if request.value else audited  # a value comes with no outputs
    if (labelled is not cells and not request.value) or not every:  # any label will do for them
        columns = dict(zip(cells.names, cells.columns, strict=True))
        columns[label] = [classes[0] if classes else 0.0] * len(cells.lines)
        whole = replace(cells, names=list(columns), columns=list(columns.values()))
        every = audit_tables.audited_in(replace(table, cells=whole), classes)
    if before.rounding is not None:
        _require_probabilities(every.scores, cells.origin)
    batch = NewBatch(len(cells.lines), _outputs_compared(before, every.outputs))
    if not (labelled and audited):
        return batch
    batch.warnings, outputs = audited.warnings, audited.outputs
    inputs = columns_of(labelled, [name for name in data["inputs"] if name in labelled])
    for scores in (outputs.predicted, outputs.score, outputs.confidence, outputs.value):
        inputs += [] if scores is None else [Column("", scores + 0.0, True)]
    inputs += [Column("", end, True) for end in (outputs.low, outputs.high) if end is not None]
    inputs += [] if outputs.scores is None else array_columns(outputs.scores)
    own = table.own_columns
    batch.labelled = Labelled(cells.origin, outputs, output_columns(outputs), inputs, labelled, own)
    if sequence_digest(contents_of(outputs)[: data["rows"]]) == data["rows_digest"]:
        batch.labelled.leading_certified = data["rows"]
    return batch


def _inputs_compared(
    before: np.ndarray, now: np.ndarray, meta: Mapping[str, Any]
) -> list[Compared]:
    """Return each input column before and now, paired for a test of drift. Texts are compared by
    their length, and images or very wide rows by their mean."""
    before, now = before.reshape(len(before), -1), now.reshape(len(now), -1)
    columns = meta["columns"]
    if columns is None and len(meta["raw_shape"]) == 1 and before.shape[1] <= MOST_COMPARED:
        columns = [{"name": f"x{k}"} for k in range(before.shape[1])]
    if columns is None:
        return [Compared("the mean of a row", before.mean(1), now.mean(1), True)]
    if columns[0].get("text"):
        lengths = (np.count_nonzero(each, axis=1) for each in (before, now))
        return [
            Compared(f"the length of {columns[0]['name']!r}", next(lengths), next(lengths), True)
        ]
    compared = []
    for column, old, new in zip(columns, before.T, now.T, strict=True):
        if "levels" in column:  # all that are no level count as one
            old, new = (np.where(outside(each, column), np.inf, each) for each in (old, new))
        compared.append(Compared(f"column {column['name']!r}", old, new, "levels" not in column))
    return compared


def _outputs(logits: np.ndarray, y: np.ndarray, meta: Mapping[str, Any]) -> Outputs:
    """Return a network's logits as `Outputs`. They are taken as computed here, with no allowance
    for rounding."""
    if target := meta.get("target"):
        allowed = numeric_targets.tolerances(y, target["tolerance"])
        outputs = made.of_regressor([logits], y, allowed, target["centre"], target["spread"])
    else:
        positive = meta.get("rule", {}).get("positive")
        outputs = made.with_probabilities(made.of_classifier([logits], y), [logits], positive)
    return replace(outputs, rounding=None)


def _array_labels(rows: Arrays, classes: Sequence[str]) -> Cells | None:
    """Return the labels of arrays as a table, if there are any. Pictures have labels if each lies
    in a subfolder, and one of those is named as a class."""
    if rows.y is not None:
        return label_cells(rows, regression=not classes)
    folders = [name.rpartition("/")[0].partition("/")[0] for name in rows.files]
    if all(folders) and set(folders).intersection(classes):
        return Cells.of_arrays(rows.origin, {Y: folders})
    return None


def _labels_in(cells: Cells, label: str, meta: Mapping[str, Any], decimal: str | None) -> Outcomes:
    """Return a batch's labels as the certified classes' indices, or as numbers for a regression. A
    decimal mark is read as in the certified file, unless the user or a cell says otherwise."""
    if meta["classes"]:
        return outcomes_among(label_texts(cells, label), None, meta["classes"], True)
    shown = (e["decimal"] for e in (meta["target"], *(meta["columns"] or ())) if "decimal" in e)
    decimal = decimal or _decimal(cells, [label], next(shown, None))
    return Outcomes([], True, numeric_labels.in_table(cells, label, decimal), None, [])


def _with_label(x: np.ndarray, y: np.ndarray) -> list[Column]:
    return [*array_columns(x), Column("", y + 0.0, True)]


def _leading_certified(x: np.ndarray, data: hdf5.Artifact) -> int:
    """Return the number of the certified file's rows, if `x` starts with them all."""
    units = data.arrays.get("source/unit", np.zeros(0, int))
    if not 0 < len(units) <= len(x):
        return 0
    found, certified = (row_digests(array_columns(e)) for e in (x[: len(units)], data["train/x"]))
    matched = units[(units >= 0) & (found == certified[units])]  # one row of each unit is stored
    return len(units) if len(np.unique(matched)) == len(certified) else 0


def _data_file(folder: Path) -> Path:
    return (evidence_of(folder) if (folder / "results").is_dir() else folder.parent) / "data.h5"


def _certified_data(folder: Path) -> hdf5.Artifact | None:
    file = _data_file(folder)
    return hdf5.read(file, "data", only=[*SEEN, "source"]) if file.is_file() else None


def _other_errors(
    cells: Cells, column: str, known: Outcomes, config: Mapping[str, Any], reading: Reading
) -> np.ndarray:
    """Return the errors of the model that a network was compared with."""
    if known.classes:
        listed = bool(config["data"]["classes"])
        return other_model.errors_of(cells.texts(column), known.y, known.classes, listed)
    values = numeric_labels.numbers_in(cells, column, reading.decimal, "a prediction")
    return other_model.distances_of(values, known.y)


def _of_network(
    folder: Path,
    certificate: Mapping[str, Any],
    path: Source,
    reading: Reading,
    predictor: Predictor,
) -> NewBatch:
    """Return a batch for a certified network, which `predictor` runs on the file's rows."""
    reading = _reading(reading, certificate["provenance"]["config"]["data"], path)
    rows, encoded, logits, meta = predictor(path, reading)
    classes = meta["classes"]
    batch = NewBatch(len(logits), [], warnings=list(encoded.warnings))
    if before := _certified_data(folder):
        batch.compared = _inputs_compared(before["train/x"], encoded.x, meta)
    else:
        batch.warnings.append(
            f"{_data_file(folder)} is missing, so the columns cannot be compared with it."
        )
    if isinstance(rows, Arrays):
        cells, kept, written = None, np.arange(len(logits)), _array_labels(rows, classes)
        known = _labels_in(written, Y, meta, None) if written else None
    else:
        cells, kept = _with_labels(rows, meta["label"], classes)
        known = (
            _labels_in(cells, cells.spelling(meta["label"]), meta, reading.decimal)
            if cells
            else None
        )
    if known is None:
        return batch
    x, own = encoded.x[kept], [cells.spelling(meta["label"])] if cells else []
    outputs, leading = (
        _outputs(logits[kept], known.y, meta),
        _leading_certified(x, before) if before else 0,
    )
    config = certificate["provenance"]["config"]
    if cells and (other := config.get("against")) and other in cells:
        outputs = replace(outputs, against=_other_errors(cells, other, known, config, reading))
    batch.labelled = Labelled(
        rows.origin, outputs, _with_label(x, known.y), array_columns(x), cells, own, leading
    )
    batch.warnings += known.warnings
    return batch


def read_batch(
    folder: Path,
    certificate: Mapping[str, Any],
    path: Source,
    reading: Reading,
    predictor: Predictor | None = None,
) -> NewBatch:
    """Return the batch in `path`. `folder` is an audit's, or the one with network.h5, and then the
    `predictor` runs that network."""
    if is_audit(certificate):
        return _of_audit(folder, certificate, path, reading)
    assert predictor is not None
    return _of_network(folder, certificate, path, reading, predictor)


def certified_table(
    folder: Path, certificate: Mapping[str, Any], predictor: Predictor | None
) -> Labelled | None:
    """Return the certified file as a batch, if it can still be found. It alone has the rows'
    IDs."""
    config = certificate["provenance"]["config"]
    path = table_of(folder, None) if is_audit(certificate) else Path(str(config["data"]["train"]))
    with suppress(GibbscertError, OSError):
        if path and path.is_file() and content_sha256(path) == certificate["data"].get("sha256"):
            return read_batch(folder, certificate, path, Reading(), predictor).labelled
    return None


def certified_contents(folder: Path, certificate: Mapping[str, Any]) -> list[Column]:
    """Return what the result itself keeps of the rows that certified or trained the model."""
    if is_audit(certificate):
        return output_columns(_audited_outputs(folder))
    if not (data := _certified_data(folder)):
        return []
    parts = [part for part in SEEN if f"{part}/x" in data.arrays]
    each = (_with_label(data[f"{p}/x"], data[f"{p}/y"]) for p in parts if len(data[f"{p}/y"]))
    return [
        Column("", np.concatenate([c.values for c in same]), True)
        for same in zip(*each, strict=True)
    ]
