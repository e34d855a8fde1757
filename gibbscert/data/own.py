"""A user's rows as a `Dataset`: a slice fits the preprocessing and is then left out."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gibbscert.data import checks, encoding, idx, labels, numbers
from gibbscert.data.cells import Cells, tidy
from gibbscert.data.dataset import Dataset
from gibbscert.data.files import Arrays, checked_x, read_idx_pair, read_rows
from gibbscert.errors import GibbscertError
from gibbscert.streams import Streams

FEWEST_ROWS = 8
GIVEN_BY_TASK = "The class names, and the columns with their types, are given by the task."
Settings = Mapping[str, Any]


def _split(
    rows: int, fits: bool, data: Settings, seed: int, origin: str
) -> tuple[np.ndarray, np.ndarray]:
    """The held-out and the certified rows. The choice is uniform, and blind to what rows hold."""
    held = max(2, min(20, rows // 5), min(1000, rows // 20)) if fits else 0
    if rows - held < FEWEST_ROWS:
        extra = f", and {held} more to fit the preprocessing on" if held else ""
        raise GibbscertError(
            f"{origin} has too few rows: {rows}. The bound needs at least {FEWEST_ROWS}{extra}."
        )
    if (size := data["train_size"] or rows - held) > rows - held:
        raise GibbscertError(
            f"data.train_size is {size}, but {origin} leaves {rows - held} rows. Lower it."
        )
    order = Streams(seed, "slice").generator().permutation(rows)
    return order[:held], np.sort(order[held : held + size])


def _dataset(
    x: np.ndarray, y: np.ndarray, classes: list[str], held: int, kept: np.ndarray
) -> Dataset:
    dataset = Dataset(x[kept], y[kept], classes, assumptions=[GIVEN_BY_TASK], held_out=held)
    if blanks := [
        name for name in classes if name.lower() in ("na", "n/a", "#n/a", "nan", "null", "?")
    ]:
        dataset.warnings.append(
            f"The label {blanks[0]!r} counts as a class. If it means unknown, remove its rows."
        )
    if held:
        dataset.notes.append(
            f"Scaling, imputation and vocabularies were fitted on a random slice of {held} rows, "
            f"which is left out of n = {len(kept)}."
        )
    if held + len(kept) < len(y):
        dataset.notes.append(f"train_size took a random {len(kept)} of the {len(y)} rows.")
    return dataset


def _table_labels(cells: Cells, label: str) -> Sequence[str]:
    if (bad := labels.unusable_label(cells.column(label))) is not None:
        raise cells.fault(label, bad, "is no class. Fill in the label, or remove the row.")
    return cells.column(label)


def from_table(cells: Cells, test: Cells | None, data: Settings, seed: int) -> Dataset:
    if data["label"] is None:
        raise GibbscertError(
            f"Name the column of {cells.origin} to predict, with --label or data.label. "
            f"The last is {cells.names[-1]!r}."
        )
    label = cells.spelling(data["label"])
    drop, categorical = (list(map(cells.spelling, data[key])) for key in ("drop", "categorical"))
    for name in (label, *drop, *categorical):
        cells.column(name)
    names = [name for name in cells.names if name not in (label, *drop)]
    if not names:
        raise GibbscertError(
            f"{cells.origin} has no column besides the label. Check its delimiter."
        )
    held, kept = _split(len(cells.lines), True, data, seed, cells.origin)
    what = f"The label {label!r} of {cells.origin}"
    classes = labels.class_names(_table_labels(cells, label), what)
    columns: list[encoding.Column] = []
    for name in names:
        values = cells.column(name)
        text = (
            name in categorical or name in cells.text_columns or not numbers.looks_numeric(values)
        )
        levels = {"levels": encoding.vocabulary([values[row] for row in held])} if text else {}
        columns.append({"name": name, **levels})
    x = encoding.raw_rows(cells, columns, data["decimal"])
    dataset = _dataset(
        x, labels.class_numbers(cells.column(label), classes, what), classes, len(held), kept
    )
    dataset.label, dataset.dropped = label, drop
    dataset.preprocessing = [encoding.table_step(columns, x[held], data["scale"] == "auto")]
    marks = encoding.decimal_marks(cells, columns, data["decimal"])
    columns = [c | {"decimal": marks[c["name"]]} if c["name"] in marks else c for c in columns]
    dataset.columns = columns
    dataset.notes += cells.notes
    if text_names := [repr(column["name"]) for column in columns if "levels" in column]:
        dataset.notes.append(f"These columns are categorical: {', '.join(text_names)}.")
    if empty := int(np.isnan(x).sum()):
        dataset.notes.append(
            f"{empty} cells are empty or hold a mark such as NA; their rows were kept."
        )
    ids = checks.id_columns(cells, names)
    rows = list(
        zip(*(cells.column(name) for name in (*names, label) if name not in ids), strict=True)
    )
    dataset.warnings += checks.id_warnings(ids) + checks.duplicate_warnings(
        rows if ids != names else []
    )
    if test is not None:
        y = labels.class_numbers(_table_labels(test, label), classes, test.origin)
        dataset.test = encoding.raw_rows(test, columns, data["decimal"]), y
    return dataset


def _array_labels(arrays: Arrays) -> list[str]:
    y = arrays.y
    if y is None or y.shape not in ((len(arrays.x),), (len(arrays.x), 1)):
        found = "there is no y" if y is None else f"y has shape {list(y.shape)}"
        raise GibbscertError(
            f"{arrays.origin}: x has {len(arrays.x)} rows, and {found}. Give one label per row."
        )
    values = y.ravel().tolist()
    text = [
        tidy(v.decode() if isinstance(v, bytes) else "" if v is None else str(v)) for v in values
    ]
    if (bad := labels.unusable_label(text)) is not None:
        raise GibbscertError(
            f"{arrays.origin}: y[{text.index(bad)}] is {bad!r}, which is no class. Correct it."
        )
    return text


def from_arrays(
    arrays: Arrays, test: Arrays | None, data: Settings, seed: int, classes: list[str] | None = None
) -> Dataset:
    """Rows of numbers are scaled by column, images of bytes by 255, and other arrays as a whole."""
    scale = data["scale"] == "auto"
    by_column = scale and arrays.x.ndim <= 2
    x, text = checked_x(arrays, by_column), _array_labels(arrays)
    pixels = x.dtype == np.uint8 and not by_column  # bytes or booleans
    white = 1.0 if arrays.x.dtype == bool else 255.0
    held, kept = _split(len(x), scale and not pixels, data, seed, arrays.origin)
    present = labels.class_names(text, f"The label y of {arrays.origin}")
    classes = classes or present
    y = labels.class_numbers(text, classes, arrays.origin)
    dataset = _dataset(x, y, classes, len(held), kept)
    if by_column:
        columns = [{"name": f"x{k}"} for k in range(x.shape[1])]
        dataset.preprocessing = [encoding.table_step(columns, x[held].astype(float), scale=True)]
    elif scale:
        constants = {"centre": 0.0, "spread": white} if pixels else encoding.scaling(x[held])
        dataset.preprocessing = [{"kind": "affine", **constants}]
    rows = [
        (hashlib.md5(row.tobytes(), usedforsecurity=False).digest(), k)
        for row, k in zip(x, y, strict=True)
    ]
    dataset.warnings += checks.duplicate_warnings(rows)
    if test is not None:
        test_x = checked_x(test, by_column)
        if test_x.shape[1:] != x.shape[1:]:
            raise GibbscertError(
                f"The rows of {test.origin} have shape {list(test_x.shape[1:])}, and the training "
                f"rows {list(x.shape[1:])}. Make them the same."
            )
        dataset.test = test_x, labels.class_numbers(_array_labels(test), classes, test.origin)
    return dataset


def load_own(data: Settings, seed: int) -> Dataset:
    """From the `data` section of an experiment that has `train`."""
    expected, path = [tidy(data["label"] or "")], Path(data["train"])
    train = read_rows(path, list(filter(None, expected)), data["encoding"])
    test = read_rows(Path(data["test"]), expected, data["encoding"]) if data["test"] else None
    if isinstance(train, Cells) and not isinstance(test, Arrays):
        return from_table(train, test, data, seed)
    if isinstance(train, Cells) or isinstance(test, Cells):
        raise GibbscertError(
            "One of the train and test files is a table and one holds arrays. Use one kind."
        )
    if data["drop"] or data["categorical"]:
        raise GibbscertError(f"{path} has no named columns. Remove `drop` and `categorical`.")
    if data["test"] and Path(data["test"]).is_dir():
        test = read_idx_pair(Path(data["test"]), idx.TEST) or test
    elif test is None and path.is_dir():
        if not idx.locate(path, idx.TRAIN[0]):
            raise GibbscertError(f"{path} has no {idx.TRAIN[0]}. Put the training images there.")
        test = read_idx_pair(path, idx.TEST)
    return from_arrays(train, test, data, seed)
