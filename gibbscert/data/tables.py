"""Check and encode a user's table, and turn it into a `Dataset`."""

from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from gibbscert.base.errors import GibbscertError, listed
from gibbscert.data import (
    checks,
    encoding,
    groups,
    levels,
    texts,
    totals,
)
from gibbscert.data.checked_rows import CheckedRows, labels_in
from gibbscert.data.columns import columns_of, row_codes
from gibbscert.data.dataset import ColumnOptions, Dataset, RowOptions, Subgroups
from gibbscert.data.dependence import ComparedRows
from gibbscert.data.marks import marks_of
from gibbscert.data.numeric_labels import numbers_in
from gibbscert.data.readers import numbers
from gibbscert.data.readers.cells import Cells
from gibbscert.data.readers.grids import NO_HEADER
from gibbscert.data.splits import split
from gibbscert.data.subgroups import (
    subgroup_columns,
    subgroups_among,
)


def _label_name(cells: Cells, label: str | None) -> str:
    """Return the table's own name for the label column, which the user must have named."""
    if label is None:
        hint = f"The last is {cells.names[-1]!r}; if that is not a header, pass {NO_HEADER} too."
        raise GibbscertError(
            f"Name the column of {cells.origin} to predict, with --label or data.label. "
            + ("Give its number, or `last`." if cells.unnamed else hint)
        )
    return cells.spelling(label)


def _column(cells: Cells, name: str, categorical: bool) -> encoding.Column:
    numeric = name not in cells.text_columns and numbers.looks_numeric(cells.values(name))
    return {"name": name} if numeric and not categorical else {"name": name, "levels": []}


def _with_vocabulary(cells: Cells, column: encoding.Column, held: np.ndarray) -> encoding.Column:
    """Return a categorical column with its levels, as the preprocessing rows `held` show them. Any
    other column is returned as it is."""
    if "levels" not in column:
        return column
    name, values = column["name"], cells.values(column["name"])
    seen = [levels.in_hours(values[row]) for row in held]
    vocabulary = levels.vocabulary(seen)
    if levels.are_numbers(values):
        numbered = [level for level in vocabulary if level not in levels.LOST_IN_FRAMES]
        coded = {"name": name, "levels": numbered, "by_value": True}
        rare = levels.outside(levels.codes(seen, coded, typed=False)[0], coded).any()
        return coded | ({"buckets": levels.BUCKETS} if rare or not numbered else {})
    reading = {"by_meaning": True, "in_hours": True, "empty_cells": "" in seen}
    return {"name": name, "levels": vocabulary, **reading, "buckets": levels.BUCKETS}


def _with_usual_cells(
    column: encoding.Column, mark: str | None, codes: np.ndarray
) -> encoding.Column:
    """Return the column with what is needed to read new rows: its decimal mark, or else the share
    of its cells outside the vocabulary, which only decides on a warning."""
    if "levels" in column:
        return column | {"outside": float(levels.outside(codes, column).mean())}
    return column | {"decimal": mark} if mark else column


def _read_off(cells: Cells, roles: ColumnOptions, classes_given: bool) -> list[str]:
    """Return a phrase for each thing that was inferred from the whole table, since the user did not
    give it. The certificate lists them in its assumptions."""
    taken = [] if classes_given else ["the classes"]
    if not roles.text:
        taken.append("the columns, and which of them are numeric, codes in numbers or IDs")
    if cells.delimiter:
        taken.append("the encoding, the delimiter and the header's place")
    if not roles.decimal and not roles.text and (cells.delimiter or cells.unit == "row"):
        taken.append("the decimal mark of numbers that are written as text")
    return taken


def _notes(cells: Cells, columns: Sequence[encoding.Column], x: np.ndarray) -> list[str]:
    """Return the notes on how a table was read: its categorical columns and its empty cells."""
    notes = list(cells.notes)
    if text_names := [column["name"] for column in columns if "levels" in column]:
        notes.append(
            f"These columns are categorical: {listed(text_names, 100)}. Categories that the "
            "preprocessing rows rarely or never show are pooled."
        )
    if columns[0].get("text") and (blank := int((x[:, 0] == 0).sum())):
        notes.append(f"{blank} texts are empty; their rows were kept.")
    if empty := int(np.isnan(x).sum()):
        notes.append(
            f"{empty} cells are empty or hold a mark such as NA; their rows were kept. An empty "
            "number counts as its column's mean, or as 0 if nothing is scaled."
        )
    return notes


def _group_name(cells: Cells, group: str | None, label: str) -> str | None:
    """Return the table's own name for the group column, if there is one. It cannot be the label."""
    if group is None:
        return None
    if (name := cells.spelling(group)) == label:
        raise GibbscertError(f"{name!r} cannot be both the label and the group. Name two columns.")
    return name


def _inputs(cells: Cells, roles: ColumnOptions, left_out: Sequence[str]) -> list[encoding.Column]:
    """Return a description of each input column. Categorical ones have no vocabulary yet."""
    categorical = set(map(cells.spelling, roles.categorical))
    for name in (*left_out, *categorical, *filter(None, [roles.text])):
        cells.values(name)
    if roles.text:
        if (name := cells.spelling(roles.text)) in left_out:
            raise GibbscertError(
                f"{name!r} is the text, so it cannot be the label, the group or dropped."
            )
        return [{"name": name, "text": True}]
    skipped = set(left_out)
    if not (names := [name for name in cells.names if name not in skipped]):
        raise GibbscertError(
            f"{cells.origin} has no column besides the label. Check its delimiter."
        )
    return [_column(cells, name, name in categorical) for name in names]


def _contents(
    cells: Cells, columns: Sequence[encoding.Column], y: np.ndarray, decimal: str | None
) -> Iterator[Hashable]:
    """Return a key for each row, which equal rows share. Numbers are compared by their value."""
    plain = [column for column in columns if "levels" not in column]
    parts = [cells.values(column["name"]) for column in columns if "levels" in column]
    if plain:
        parts.append([row.tobytes() for row in encoding.raw_rows(cells, plain, decimal).x + 0])
    return zip(y, *parts, strict=True)


def _ids(cells: Cells, roles: ColumnOptions, inputs: Sequence[encoding.Column]) -> list[str]:
    """Return the input columns to leave out as IDs. Numeric ones stay if the table has no other
    input."""
    kept = {cells.spelling(name) for name in (*roles.keep, *roles.categorical)}
    for name in kept:
        cells.values(name)
    open_names = [
        each["name"] for each in inputs if each["name"] not in kept and "text" not in each
    ]
    ids = checks.id_columns(cells, open_names)
    if len(ids) == len(inputs):
        ids = [each["name"] for each in inputs if "levels" in each]
    if len(ids) == len(inputs):
        raise GibbscertError(
            f"{cells.origin} has no input but {listed(ids)}, which looks like an ID. If it is text "
            "for an encoder, name it with --text; to take it for categories, list it in "
            "`data.keep`."
        )
    return ids


def _other_predictions(
    cells: Cells, column: str, roles: ColumnOptions, options: RowOptions
) -> np.ndarray:
    """Return the predictions of the model that `against` names, as numbers or as texts."""
    if options.regression:
        return numbers_in(cells, column, roles.decimal, "a prediction")
    return np.array(cells.texts(column), object)


def from_table(
    cells: Cells,
    test: Cells | None,
    roles: ColumnOptions,
    options: RowOptions,
    subgroups: Mapping[str, Subgroups] | None = None,
) -> Dataset:
    """Return the table as a `Dataset`. `subgroups` stand in for those of `roles.by`, if they are
    not columns of the table."""
    label, drop = _label_name(cells, roles.label), list(map(cells.spelling, roles.drop))
    if group := _group_name(cells, roles.group, label):
        drop = list(dict.fromkeys([*drop, group]))
    if other := roles.against and cells.spelling(roles.against):
        if other == label:
            raise GibbscertError(f"{label!r} is the label. Name another model's column as against.")
        drop = list(dict.fromkeys([*drop, other]))
    columns, fits = _inputs(cells, roles, [label, *drop]), not roles.text or options.regression
    ids = _ids(cells, roles, columns)
    columns, drop = [each for each in columns if each["name"] not in ids], [*drop, *ids]
    names = [column["name"] for column in columns]
    grouped = groups.groups_of(cells, group, options.seed) if group else None
    # Too few rows are the first thing to say.
    count, units = (len(grouped.counted), "groups") if grouped else (len(cells.lines), "rows")
    split(count, fits, options, cells.origin, units)
    y, classes = known = labels_in(cells, label, options, roles.decimal)
    if options.regression:
        totals.require_none_among_new(cells)
    if not subgroups:
        by = subgroup_columns(cells, roles.by, label)
        subgroups = {name: subgroups_among(name, cells.values(name)) for name in by}
    equal = row_codes(_contents(cells, columns, y, roles.decimal))
    dropped = [] if options.independent else [n for n in drop if n not in (group, other, *ids)]
    compared = ComparedRows.of_cells(cells, names, equal, dropped, but=[label])
    rows = CheckedRows(cells.origin, compared, grouped, options, fits=fits)
    held = rows.held
    columns = [_with_vocabulary(cells, column, held) for column in columns]
    x = encoding.raw_rows(cells, columns, roles.decimal).x

    read_off = _read_off(cells, roles, bool(options.classes) or options.regression)
    dataset = rows.dataset(x, known, read_off, subgroups, str(group))
    if other:
        dataset.against = _other_predictions(cells, other, roles, options)[dataset.places]
    dataset.source["line"] = np.asarray(cells.lines)
    if dataset.target and (mark := numbers.shown_mark(cells, [label], roles.decimal)):
        dataset.target["decimal"] = mark
    dataset.label, dataset.dropped = label, drop
    dataset.unnamed = cells.names if cells.unnamed else None
    if roles.text:
        dataset.preprocessing = [texts.TEXT]
        if unused := [name for name in cells.names if name not in (label, *drop, *names)]:
            dataset.dropped = [*drop, *unused]
            dataset.notes.append(f"The text is the only input; {listed(unused)} went unused.")
    else:
        dataset.preprocessing = [encoding.table_step(columns, x[held], options.scale)]
        dataset.warnings += checks.column_warnings(cells, names)
    if ids:
        dataset.notes.append(
            f"These columns look like IDs and were left out: {listed(ids)}. To use one, list it "
            "in `data.keep`."
        )
    dataset.marks = marks_of(
        columns_of(cells, cells.names), np.empty(0), names if roles.text else ()
    )
    marks = encoding.decimal_marks(cells, columns, roles.decimal)
    if not roles.decimal and not numbers.any_marks(cells, list(marks)):
        marks = {}  # the file shows none, so it can settle no doubt about new rows
    dataset.columns = [
        _with_usual_cells(column, marks.get(column["name"]), codes)
        for column, codes in zip(columns, x.T, strict=False)
    ]
    dataset.notes += _notes(cells, columns, x)
    if not (grouped or options.independent):
        like_groups = groups.group_warnings(cells, but=[label, other or label, *subgroups])
        dataset.warnings += like_groups[: checks.MOST_WARNINGS]
    if test is not None:
        test_y = labels_in(test, label, options._replace(classes=classes.names), roles.decimal).y
        encoded = encoding.raw_rows(test, dataset.columns, roles.decimal)
        dataset.test = encoded.x, test_y
        dataset.warnings += encoded.warnings
    return dataset
