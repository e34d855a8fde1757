"""Check a user's arrays, and turn them into a `Dataset`."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from gibbscert.base import limits
from gibbscert.base.errors import GibbscertError
from gibbscert.data import (
    encoding,
    groups,
    images,
    numeric_labels,
    scales,
)
from gibbscert.data.checked_rows import CheckedRows, labels_in
from gibbscert.data.dataset import Dataset, RowOptions, Subgroups
from gibbscert.data.dependence import ComparedRows
from gibbscert.data.marks import marks_of
from gibbscert.data.readers import pictures
from gibbscert.data.readers.cells import Arrays, Cells, tidy
from gibbscert.data.splits import split

Y = "y"  # the column that `label_cells` makes


def checked_x(arrays: Arrays, allow_empty_cells: bool) -> np.ndarray:
    """Return the inputs as rows of real numbers, in a type that torch takes. Infinite values are
    refused, and so is NaN unless `allow_empty_cells`."""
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
    """Return one label for each row. A one-hot label becomes the index of its 1."""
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
    """Return a label as text, which is empty for None and for numpy's and pandas' missing
    values."""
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
    """Return each label as text. Unless the array holds objects, each distinct value is converted
    only once."""
    if values.dtype == object:
        return [label_text(value, origin) for value in values.tolist()]
    distinct = np.unique(values)
    texts = np.array([label_text(value, origin) for value in distinct.tolist()], object)
    return list(texts[np.searchsorted(distinct, values)].tolist())


def label_cells(arrays: Arrays, *, regression: bool) -> Cells:
    """Return a table whose only column, `y`, holds the labels."""
    y, rows, origin = arrays.y, len(arrays.x), arrays.origin
    if not regression:
        return Cells.of_arrays(origin, {Y: texts_of(label_column(arrays), origin)})
    if y is None or y.shape not in ((rows,), (rows, 1)):
        found = "there is no y" if y is None else f"y has the shape {list(y.shape)}"
        raise GibbscertError(f"{origin}: there are {rows} rows, and {found}. Give one number each.")
    what = f"{origin}: each label of a regression"
    return Cells.of_arrays(origin, {Y: numeric_labels.as_floats(y.ravel(), what)})


def _test_rows(test: Arrays, x: np.ndarray, allow_empty_cells: bool) -> np.ndarray:
    """Return the test rows in the shape of the training rows `x`. Their channels are moved if that
    is the only difference, and any other shape is refused."""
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
    """Return the scaling step, fitted on the preprocessing rows `held_out`. Rows of numbers are
    scaled by column, images of bytes by 255, and other arrays as a whole."""
    if held_out.ndim == 2:
        columns = [{"name": f"x{k}"} for k in range(held_out.shape[1])]
        return encoding.table_step(columns, held_out.astype(float), scale=True)
    if held_out.dtype == np.uint8:
        return {"kind": "affine", "centre": 0.0, "spread": 1.0 if arrays.x.dtype == bool else 255.0}
    return {"kind": "affine", **encoding.scaling(held_out)}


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
    """Return the arrays as a `Dataset`. `logits` are the classes, if a module's outputs fix them. A
    user's module gets images `as_given`; the built-in ones get them with their channels first."""
    scale = options.scale
    by_column = scale and arrays.x.ndim <= 2
    x = checked_x(arrays, by_column)
    if by_column:
        limits.require_columns(x.shape[1], arrays.origin)
    fits = by_column or (scale and (x.dtype != np.uint8 or options.regression))
    units = "groups" if grouped else "rows"
    split(len(x), fits, options, arrays.origin, units)  # too few rows are the first thing to say
    written = label_cells(arrays, regression=options.regression)
    y, classes = known = labels_in(written, Y, options, logits=logits)
    compared = ComparedRows.of_array(x, y, arrays.names)
    rows = CheckedRows(arrays.origin, compared, grouped, options, fits=fits)
    depth = ["the bits that the pictures fill"] if arrays.white else []
    given = options.classes or options.regression
    read_off = [*depth, *([] if given else ["the classes"]), "the rows' shape and type"]
    may_leak = x.ndim == 2 and not as_given
    dataset = rows.dataset(x, known, read_off, subgroups or {}, may_leak=may_leak)
    dataset.marks = marks_of(compared.inputs, y)
    if arrays.files:  # at any size
        dataset.marks.append(hashlib.sha256(ascii(list(arrays.files)).encode()).hexdigest()[:16])
    if arrays.files:
        dataset.preprocessing.append(pictures.PICTURES)
        dataset.source["file"] = np.char.encode(arrays.files, "utf-8")
    if arrays.white:
        dataset.preprocessing.append({"kind": "white", "value": arrays.white})
        dataset.notes.append(f"The 16-bit pictures fill {arrays.white.bit_length()} bits.")
    if not as_given and images.channels_last(x.shape[1:]):
        dataset.preprocessing.append(images.TO_CHANNELS_FIRST)
    if scale:
        dataset.preprocessing.append(_scaling(arrays, x[rows.held]))
    if arrays.names:
        dataset.columns = [{"name": name} for name in arrays.names]
    dataset.notes += arrays.notes
    if test is not None:
        test_x = _test_rows(test, x, by_column)
        written = label_cells(test, regression=options.regression)
        dataset.test = test_x, labels_in(written, Y, options._replace(classes=classes.names)).y
        steps = {"preprocessing": dataset.preprocessing}
        sizes = {**steps, "row_sizes": scales.row_sizes(x, steps)}
        dataset.warnings += [f"Test rows: {each}" for each in scales.of_arrays(test_x, sizes)]
    return dataset
