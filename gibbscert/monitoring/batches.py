"""A new batch of rows, read as the certified ones were and put before the certified model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.folders import evidence_of
from gibbscert.base.errors import GibbscertError
from gibbscert.data import checks, groups, labels, numeric_labels, numeric_targets
from gibbscert.data.arrays import label_texts
from gibbscert.data.columns import Column, array_columns, column_of, columns_of, stand_ins
from gibbscert.data.levels import outside
from gibbscert.data.marks import row_digests, sequence_digest
from gibbscert.guarantees import audit_tables
from gibbscert.guarantees import sample as samples
from gibbscert.guarantees.audited import contents_of
from gibbscert.losses import outputs as made
from gibbscert.losses.outputs import Outputs
from gibbscert.monitoring.drift import Compared
from gibbscert.readers.cells import Cells
from gibbscert.readers.numbers import EMPTY
from gibbscert.readers.reading import Arrays, Reading

MOST_COMPARED = 2000  # numbers in a row of an array, past which only their mean is compared

SEEN = ("train/x", "slice/x", "companions/x", "learning/x")  # the rows that may have trained


class Naming(NamedTuple):
    """The columns that the user says name each row and each group."""

    id: str | None = None
    group: str | None = None


@dataclass
class Labelled:
    """The rows of a batch that have a label."""

    outputs: Outputs
    inputs: Sequence[Column]  # what the model saw of them, as far as the file shows
    contents: np.ndarray  # a digest of each, with its label
    leading_certified: int = 0  # if the file has grown from the certified one
    certified_rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))  # by inputs
    ids: np.ndarray | None = None  # this and `groups` are numbers that are the same in any batch
    lasting_ids: bool = False  # they do not start again in each file
    groups: np.ndarray | None = None


@dataclass
class Batch:
    rows: int
    compared: list[Compared]
    labelled: Labelled | None = None
    warnings: list[str] = field(default_factory=list)


def _with_labels(
    cells: Cells, label: str | None, classes: Sequence[str]
) -> tuple[Cells | None, np.ndarray]:
    """The table without the rows whose label is empty, and the places of the others."""
    if label is None or label not in cells:
        return None, np.empty(0, int)
    blank = EMPTY.difference(name.lower() for name in classes)
    kept = np.flatnonzero([text.lower() not in blank for text in cells.texts(label)])
    if len(kept) in (0, len(cells.lines)):
        return cells if len(kept) else None, kept
    columns = [[column[k] for k in kept.tolist()] for column in cells.columns]
    return replace(cells, columns=columns, lines=[cells.lines[k] for k in kept.tolist()]), kept


def _names(cells: Cells, column: str) -> np.ndarray:
    groups.groups_of(cells, cells.spelling(column), 0)  # each row must have one
    return stand_ins(cells.values(column))


def _require_groups(
    certificate: Mapping[str, Any], named: Naming, rows: Cells | Arrays
) -> str | None:
    group = named.group or certificate["data"].get("group")
    if group and not (isinstance(rows, Cells) and group in rows):
        raise GibbscertError(
            f"Each group must count once, and {rows.origin} has no column {group!r} to name them. "
            "Add it, or name another with --group."
        )
    return group


def _named(batch: Labelled, cells: Cells, named: Naming, taken: Sequence[str]) -> Labelled:
    """An ID that nobody named must be called one. If it counts from 0 or 1, it may start again."""
    if named.group:
        batch.groups = _names(cells, named.group)
    open_names = (
        name for name in cells.names if name not in map(cells.spelling, (*taken, named.group or ""))
    )
    distinct = (
        name for name in open_names if len(set(cells.values(name)) - {""}) == len(cells.lines)
    )
    if column := named.id or next(filter(checks.is_named_like_an_id, distinct), None):
        batch.ids, numbers = _names(cells, column), column_of(column, cells.values(column))
        an_index = re.match("(?i)unnamed|index$", column) or (
            numbers.numeric and numbers.values.min() <= 1
        )
        batch.lasting_ids = bool(named.id) or not an_index
    return batch


def _outputs_compared(before: Outputs, now: Outputs) -> list[Compared]:
    names = {
        "predicted": "prediction",
        "value": "prediction",
        "score": "score",
        "confidence": "score",
    }
    return [
        Compared(f"the {name}", getattr(before, key), getattr(now, key), key != "predicted")
        for key, name in names.items()
        if getattr(before, key) is not None and getattr(now, key) is not None
    ]


def of_audit(
    folder: Path, certificate: Mapping[str, Any], path: Path, reading: Reading, named: Naming
) -> Batch:
    """The file has the model's outputs in the columns that the audited one had."""
    config, classes = certificate["provenance"]["config"], certificate["data"]["classes"]
    given = {key: getattr(reading, key) for key in ("decimal", "encoding", "sheet", "header")}
    given = {key: value for key, value in given.items() if value is not None}
    request = audit_tables.Request(**{**config, **given, "classes": classes})
    cells = audit_tables.read_table(path, request)
    labelled, _ = _with_labels(cells, request.label, classes)
    # The outputs of all rows are compared, for which any label will do.
    others = [name for name in cells.names if name != cells.spelling(request.label)]
    stand_in = [classes[0] if classes else 0.0] * len(cells.lines)
    whole = replace(
        cells,
        names=[*others, cells.spelling(request.label)],
        columns=[*map(cells.values, others), stand_in],
    )
    before = samples.Sample.of(hdf5.read(folder / samples.FILE, samples.KIND)).outputs
    batch = Batch(
        len(cells.lines), _outputs_compared(before, audit_tables.audited_in(whole, request).outputs)
    )
    if labelled is None:
        return batch
    audited = audit_tables.audited_in(labelled, request)
    batch.warnings, outputs, data = audited.warnings, audited.outputs, certificate["data"]
    inputs = columns_of(labelled, [name for name in data["inputs"] if name in labelled])
    for scores in (outputs.predicted, outputs.score, outputs.confidence, outputs.value):
        inputs += [] if scores is None else [Column("", scores + 0.0, True)]
    inputs += [] if outputs.scores is None else array_columns(outputs.scores)
    own = Labelled(outputs, inputs, contents_of(outputs))
    if sequence_digest(own.contents[: data["rows"]]) == data["rows_digest"]:
        own.leading_certified = data["rows"]
    named = named._replace(group=_require_groups(certificate, named, labelled))
    batch.labelled = _named(own, labelled, named, [request.label, *request.score])
    return batch


def _inputs_compared(
    before: np.ndarray, now: np.ndarray, meta: Mapping[str, Any]
) -> list[Compared]:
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
    """As they were computed here, so without room for rounding."""
    if target := meta.get("target"):
        allowed = numeric_targets.tolerances(y, target["tolerance"])
        outputs = made.of_regressor([logits], y, allowed, target["centre"], target["spread"])
    else:
        positive = meta.get("rule", {}).get("positive")
        outputs = made.with_probabilities(made.of_classifier([logits], y), [logits], positive)
    return replace(outputs, rounding=None)


def _array_labels(rows: Arrays, classes: Sequence[str]) -> np.ndarray | None:
    """Pictures have labels if each lies in the subfolder of a class."""
    folders = [name.partition("/")[0] for name in rows.files]
    if rows.y is None and folders and set(folders) <= set(classes):
        return labels.class_numbers(folders, classes, rows.origin)
    if rows.y is None:
        return None
    if not classes:
        return numeric_labels.in_array(rows.y, len(rows.x), rows.origin)
    return labels.class_numbers(label_texts(rows), classes, rows.origin)


def _of_rows(x: np.ndarray, outputs: Outputs, before: hdf5.Artifact | None) -> Labelled:
    """`before` is data.h5."""

    def digests(rows: np.ndarray) -> np.ndarray:
        return row_digests(array_columns(rows))

    inputs = array_columns(x)
    own = Labelled(outputs, inputs, row_digests([*inputs, Column("", outputs.y + 0.0, True)]))
    if before:
        seen = {part: digests(before[part]) for part in SEEN if part in before.arrays}
        own.certified_rows, certified = np.concatenate(list(seen.values())), seen["train/x"]
        units = before.arrays.get("source/unit", np.zeros(0, int))
        found = digests(x)[: len(units)]
        if 0 < len(units) == len(found):  # one row of each unit is stored
            matched = units[(units >= 0) & (found == certified[units])]
            own.leading_certified = len(units) if len(np.unique(matched)) == len(certified) else 0
    return own


def of_network(
    folder: Path, certificate: Mapping[str, Any], path: Path, reading: Reading, named: Naming
) -> Batch:
    """`folder` is the one with network.h5."""
    import torch  # an audit's monitor does without

    from gibbscert.delivery.loading import load
    from gibbscert.delivery.network import in_blocks
    from gibbscert.delivery.new_rows import encode_batch

    network = load(folder)
    meta, classes = network.description, network.description["classes"]
    encoded, rows = encode_batch(path, meta, reading)
    logits = in_blocks(network, torch.tensor(encoded.x)).numpy()
    batch = Batch(len(logits), [], warnings=list(encoded.warnings))
    data = (evidence_of(folder) if (folder / "results").is_dir() else folder.parent) / "data.h5"
    before = hdf5.read(data, "data", only=[*SEEN, "source"]) if data.is_file() else None
    if before:
        batch.compared = _inputs_compared(before["train/x"], encoded.x, meta)
    else:
        batch.warnings.append(f"{data} is missing, so the columns cannot be compared with it.")
    if isinstance(rows, Arrays):
        if (y := _array_labels(rows, classes)) is not None:
            _require_groups(certificate, named, rows)
            batch.labelled = _of_rows(encoded.x, _outputs(logits, y, meta), before)
        return batch
    labelled, kept = _with_labels(rows, meta["label"], classes)
    if labelled is None:
        return batch
    label = labelled.spelling(meta["label"])
    if classes:
        y = labels.class_numbers(labelled.texts(label), classes, f"The label of {rows.origin}")
    else:
        y = numeric_labels.in_table(labelled, label, reading.decimal)
    own = _of_rows(encoded.x[kept], _outputs(logits[kept], y, meta), before)
    named = named._replace(group=_require_groups(certificate, named, labelled))
    batch.labelled = _named(own, labelled, named, [label])
    return batch
