"""A user's arrays as a `Dataset`."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gibbscert.base import limits
from gibbscert.base.errors import GibbscertError
from gibbscert.data import (
    checks,
    dependence,
    encoding,
    groups,
    images,
    labels,
    numeric_labels,
    scales,
)
from gibbscert.data.columns import Column, array_columns, row_codes
from gibbscert.data.dataset import Dataset, RowOptions, Subgroups
from gibbscert.data.marks import marks_of
from gibbscert.data.readers import pictures
from gibbscert.data.readers.cells import Arrays, tidy
from gibbscert.data.splits import certified_part, split
from gibbscert.data.subgroups import subgroup_warnings


def checked_x(arrays: Arrays, allow_empty_cells: bool) -> np.ndarray:
    """Rows of real numbers, in a type that torch takes."""
    x = arrays.x[:, None] if arrays.x.ndim == 1 else arrays.x
    if x.dtype.kind not in "biuf" or not x.ndim or not x.size:
        raise GibbscertError(
            f"{arrays.origin}: x must hold rows of real numbers, not type {x.dtype} and shape "
            f"{list(x.shape)}. For text columns, use a CSV or Parquet table."
        )
    limits.require_rows(len(x), arrays.origin)
    kind = np.float64 if x.dtype.itemsize > 8 else x.dtype.newbyteorder("=")
    x = np.ascontiguousarray(x, np.uint8 if x.dtype == bool else kind)
    bad = np.isinf(x) if allow_empty_cells else ~np.isfinite(x)
    if bad.any():
        place = np.unravel_index(bad.argmax(), x.shape)
        problem = "infinite" if np.isinf(x[place]) else "NaN"
        raise GibbscertError(
            f"{arrays.origin}: x{list(map(int, place))} is {problem}. Put a number there."
        )
    return x


def label_column(arrays: Arrays) -> np.ndarray:
    """One label for each row; one-hot labels give their places."""
    y, rows = arrays.y, len(arrays.x)
    if y is not None and y.ndim == 2 and len(y) == rows and y.shape[1] > 1:
        if y.dtype.kind in "biuf" and np.isin(y, (0, 1)).all() and (y.sum(1) == 1).all():
            return y.argmax(1)
        raise GibbscertError(
            f"{arrays.origin}: y has {y.shape[1]} numbers for each row, and is not one-hot. Each "
            "row needs one class: for soft labels, pass y.argmax(1)."
        )
    if y is None or y.shape not in ((rows,), (rows, 1)):
        found = "there is no y" if y is None else f"y has shape {list(y.shape)}"
        raise GibbscertError(
            f"{arrays.origin}: x has {rows} rows, and {found}. Give one label per row."
        )
    return y.ravel()


def label_text(value: Any, origin: str) -> str:
    """Empty for None and for the missing values of numpy and pandas."""
    if isinstance(value, bytes):
        try:
            value = value.decode()
        except UnicodeDecodeError:
            raise GibbscertError(
                f"{origin}: the label {value!r} is not UTF-8. Store the labels as strings."
            ) from None
    missing = value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>", "NaT"))
    return "" if missing else tidy(str(value))


def texts_of(values: np.ndarray, origin: str) -> list[str]:
    if values.dtype == object:
        return [label_text(value, origin) for value in values.tolist()]
    distinct = np.unique(values)
    texts = np.array([label_text(value, origin) for value in distinct.tolist()], object)
    return list(texts[np.searchsorted(distinct, values)].tolist())


def label_texts(arrays: Arrays) -> list[str]:
    values = label_column(arrays)
    text = texts_of(values, arrays.origin)
    if (bad := labels.unusable_label(text)) is not None:
        place = text.index(bad)
        raise GibbscertError(
            f"{arrays.origin}: y[{place}] is {values.tolist()[place]!r}, which is no class. "
            "Correct it."
        )
    return text


def _test_rows(test: Arrays, x: np.ndarray, allow_empty_cells: bool) -> np.ndarray:
    rows = checked_x(test, allow_empty_cells)
    if axes := images.other_layout(rows.shape[1:], x.shape[1:]):
        rows = np.ascontiguousarray(np.moveaxis(rows, *axes))
    if rows.shape[1:] != x.shape[1:]:
        raise GibbscertError(
            f"The rows of {test.origin} have shape {list(rows.shape[1:])}, and the training "
            f"rows {list(x.shape[1:])}. Make them the same."
        )
    return rows


def _scaling(arrays: Arrays, held_out: np.ndarray) -> dict[str, Any]:
    """Rows of numbers are scaled by column, images of bytes by 255, and other arrays as a whole."""
    if held_out.ndim == 2:
        columns = [{"name": f"x{k}"} for k in range(held_out.shape[1])]
        return encoding.table_step(columns, held_out.astype(float), scale=True)
    if held_out.dtype == np.uint8:
        return {"kind": "affine", "centre": 0.0, "spread": 1.0 if arrays.x.dtype == bool else 255.0}
    return {"kind": "affine", **encoding.scaling(held_out)}


def equal_rows(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Equal numbers for rows that are equal in inputs and label."""
    digests = (hashlib.md5(row.tobytes(), usedforsecurity=False).digest() for row in x)
    return row_codes(zip(digests, y, strict=True))


def dependence_in(
    x: np.ndarray, names: Sequence[str] | None, equal: np.ndarray, counted: np.ndarray
) -> str | None:
    units = [k for k, name in enumerate(names or ()) if dependence.is_named_like_a_unit(name)]
    named = [Column((names or ())[k], x[:, k] + 0.0, True) for k in units]
    return dependence.evidence(
        dependence.Columns(array_columns(x, names), (), named), equal, counted
    )


def _labels(
    arrays: Arrays, options: RowOptions, logits: list[str] | None
) -> tuple[np.ndarray, labels.Classes]:
    if options.regression:
        return numeric_labels.in_array(arrays.y, len(arrays.x), arrays.origin), labels.Classes([])
    text, what = label_texts(arrays), f"The label y of {arrays.origin}"
    classes = labels.classes_of(text, options.classes, what, logits)
    return labels.class_numbers(text, classes.names, arrays.origin), classes


def from_arrays(
    arrays: Arrays,
    test: Arrays | None,
    options: RowOptions,
    logits: list[str] | None = None,
    *,
    as_given: bool = False,
    grouped: groups.Groups | None = None,
    subgroups: Mapping[str, Subgroups] | None = None,
) -> Dataset:
    """`logits` are the classes, if a module's outputs fix them. A user's module gets images
    `as_given`; the built-in ones get them with their channels first."""
    scale = options.scale
    by_column = scale and arrays.x.ndim <= 2
    x = checked_x(arrays, by_column)
    if by_column:
        limits.require_columns(x.shape[1], arrays.origin)
    fits = by_column or (scale and (x.dtype != np.uint8 or options.regression))
    units = "groups" if grouped else "rows"
    split(len(x), fits, options, arrays.origin, units)  # too few rows are the first thing to say
    y, classes = _labels(arrays, options, logits)
    equal = equal_rows(x, y)
    counted = grouped.counted if grouped else np.arange(len(x))
    if options.unique:
        counted = dependence.first_of_each(equal)
    rows = split(len(counted), fits, options, arrays.origin, units)
    columns = array_columns(x, arrays.names)
    if not options.independent:
        dependence.require_none(dependence_in(x, arrays.names, equal, counted), arrays.origin)
    depth = ["the bits that the pictures fill"] if arrays.white else []
    given = options.classes or options.regression
    read_off = [*depth, *([] if given else ["the classes"]), "the rows' shape and type"]
    dataset, held = (
        certified_part(x, y, classes.names, counted, rows, read_off, units),
        counted[rows.held],
    )
    dataset.subgroups = {k: each.on(counted[rows.kept]) for k, each in (subgroups or {}).items()}
    if options.regression:
        dataset.target = numeric_labels.target_of(y[held], options.tolerance)
    dataset.marks = marks_of(columns, y)
    if arrays.files:  # at any size
        dataset.marks.append(hashlib.sha256(ascii(list(arrays.files)).encode()).hexdigest()[:16])
    if grouped:
        groups.record_groups(dataset, groups.GIVEN_GROUPS, grouped, x, y, rows.kept)
    if arrays.files:
        dataset.preprocessing.append(pictures.PICTURES)
        dataset.source["file"] = np.char.encode(arrays.files, "utf-8")
    if arrays.white:
        dataset.preprocessing.append({"kind": "white", "value": arrays.white})
        dataset.notes.append(f"The 16-bit pictures fill {arrays.white.bit_length()} bits.")
    if not as_given and images.channels_last(x.shape[1:]):
        dataset.preprocessing.append(images.TO_CHANNELS_FIRST)
    if scale:
        dataset.preprocessing.append(_scaling(arrays, x[held]))
    if arrays.names:
        dataset.columns = [{"name": name} for name in arrays.names]
    dataset.notes += arrays.notes
    dataset.warnings += [*classes.warnings, *subgroup_warnings(dataset.subgroups)]
    if options.unique:
        dependence.record_dropped(dataset, len(equal), len(counted))
    if options.independent:
        dataset.assumptions.append(dependence.BY_THE_USERS_WORD)
    else:
        dataset.warnings += checks.duplicate_warnings(equal[counted].tolist())
    if x.ndim == 2 and classes.names and not as_given:
        dataset.warnings += checks.leak_warnings([each.on(counted) for each in columns], y[counted])
    if test is not None:
        test_x = _test_rows(test, x, by_column)
        dataset.test = test_x, _labels(test, options._replace(classes=classes.names), None)[0]
        steps = {"preprocessing": dataset.preprocessing}
        known = {**steps, "row_sizes": scales.row_sizes(x, steps)}
        dataset.warnings += [f"Test rows: {each}" for each in scales.of_arrays(test_x, known)]
    return dataset
