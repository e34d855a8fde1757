"""A new batch of rows, read as the certified ones were and put before the certified model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.folders import evidence_of
from gibbscert.base.errors import GibbscertError
from gibbscert.data import checks, groups, labels, numeric_labels
from gibbscert.data.arrays import label_texts
from gibbscert.data.columns import Column, array_columns, column_of, columns_of, stand_ins
from gibbscert.data.levels import outside
from gibbscert.guarantees import audit_tables
from gibbscert.guarantees import sample as samples
from gibbscert.losses import outputs as made
from gibbscert.losses.outputs import Outputs
from gibbscert.monitoring.drift import Compared
from gibbscert.readers.cells import Cells
from gibbscert.readers.numbers import EMPTY
from gibbscert.readers.reading import Arrays, Reading

MOST_COMPARED = 2000  # numbers in a row of an array, past which only their mean is compared


@dataclass
class Batch:
    rows: int
    compared: list[Compared]
    outputs: Outputs | None = None  # this and the rest are of the rows that have a label
    columns: Sequence[Column] = ()  # all that the file says of them
    has_id: bool = False
    groups: np.ndarray | None = None  # a number for each row's group, the same in every batch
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


def _described(batch: Batch, cells: Cells, outputs: Outputs, group: str | None) -> Batch:
    names = sorted(cells.names, key=str.casefold)
    batch.outputs, batch.columns = outputs, columns_of(cells, names)
    batch.has_id = bool(checks.id_columns(cells, names))
    if group is not None:
        if group not in cells:
            raise GibbscertError(
                f"The certificate is about groups, and {cells.origin} has no column {group!r} to "
                "name them. Add it."
            )
        groups.groups_of(cells, cells.spelling(group), 0)  # each row must name one
        batch.groups = stand_ins(cells.values(group))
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


def of_audit(folder: Path, certificate: Mapping[str, Any], path: Path, reading: Reading) -> Batch:
    """The file has the model's outputs in the columns that the audited one had."""
    config, classes = certificate["provenance"]["config"], certificate["data"]["classes"]
    given = {key: getattr(reading, key) for key in ("decimal", "encoding", "sheet", "header")}
    given["header"] = config.get("header") if given["header"] is None else given["header"]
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
    batch.warnings = audited.warnings
    return _described(batch, labelled, audited.outputs, request.group)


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
        allowed = numeric_labels.tolerances(y, target["tolerance"]) if target["tolerance"] else None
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


def of_network(folder: Path, certificate: Mapping[str, Any], path: Path, reading: Reading) -> Batch:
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
    if data.is_file():
        before = hdf5.read(data, "data", only=["train/x"])["train/x"]
        batch.compared = _inputs_compared(before, encoded.x, meta)
    else:
        batch.warnings.append(f"{data} is missing, so the columns cannot be compared with it.")
    group = certificate["data"].get("group")
    if isinstance(rows, Arrays):
        if (y := _array_labels(rows, classes)) is not None:
            columns = [*array_columns(encoded.x), column_of("y", y.tolist())]
            batch.outputs, batch.columns = _outputs(logits, y, meta), columns
        return batch
    labelled, kept = _with_labels(rows, meta["label"], classes)
    if labelled is None:
        return batch
    label = labelled.spelling(meta["label"])
    if classes:
        y = labels.class_numbers(labelled.texts(label), classes, f"The label of {rows.origin}")
    else:
        y = numeric_labels.in_table(labelled, label, reading.decimal)
    return _described(batch, labelled, _outputs(logits[kept], y, meta), group)
