"""Encode new rows in the same way as the certified ones."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gibbscert.base.errors import GibbscertError, listed
from gibbscert.data import encoding, scales, texts, totals
from gibbscert.data.arrays import checked_x
from gibbscert.data.encoding import Encoded
from gibbscert.data.levels import outside
from gibbscert.data.readers import pictures
from gibbscert.data.readers.cells import Arrays, Cells, Reading
from gibbscert.data.readers.files import Source, read_rows
from gibbscert.data.readers.frames import as_pandas, from_frame

Description = Mapping[str, Any]


def _inputs(meta: Description) -> list[str]:
    return [column["name"] for column in meta["columns"] or ()]


def takes_text(meta: Description) -> bool:
    return texts.TEXT in meta["preprocessing"]


def _picture_side(meta: Description) -> int | None:
    return meta["raw_shape"][0] if pictures.PICTURES in meta["preprocessing"] else None


def from_objects(source: Any, meta: Description) -> np.ndarray | None:
    """Return raw rows from a list, series or array of texts, paths or Pillow's images. Return None
    for any other `source`."""
    side = _picture_side(meta)
    if side and hasattr(source, "getexif"):  # a single image
        source = [source]
    flat = isinstance(source, list | tuple) or getattr(source, "ndim", None) == 1
    if flat and takes_text(meta):
        if others := [each for each in source if not isinstance(each, str)]:
            raise GibbscertError(f"This network takes texts, and {others[0]!r:.60} is not one.")
        return texts.as_rows(list(source))
    if flat and side and all(isinstance(p, str | Path) or hasattr(p, "getexif") for p in source):
        return pictures.as_rows(list(source), side, pictures.white_of(meta["preprocessing"]))
    return None


def _by_position(cells: Cells, meta: Description) -> Cells:
    """Return a table without a header under the certified file's column names. Its width tells
    whether it has all those columns, all but the label, or only the inputs."""
    whole = meta.get("unnamed") or []
    layouts = [whole, [name for name in whole if name != meta["label"]], _inputs(meta)]
    widths = [len(cells.names)]
    if cells.delimiter and cells.columns[-1].count("") == len(
        cells.lines
    ):  # perhaps a trailing delimiter
        widths.append(len(cells.names) - 1)
    fits = [names for width in widths for names in layouts if len(names) == width > 0]
    if len(set(map(len, fits))) > 1 and whole[-1:] != [meta["label"]]:
        raise GibbscertError(
            f"{cells.origin}: every row ends in an empty cell, so it may have {widths[0]} columns "
            f"or {widths[1]}. Remove the last delimiter, or write NA for an empty cell."
        )
    if fits:
        return replace(cells, names=fits[0], columns=cells.columns[: len(fits[0])], unnamed=False)
    allowed = " or ".join(map(str, sorted({len(names) for names in layouts if names})))
    raise GibbscertError(
        f"{cells.origin} has {len(cells.names)} columns without names, and the network takes "
        f"{allowed}. Give them in the order of the certified file."
    )


def _check_columns(cells: Cells, meta: Description) -> None:
    """Refuse a table that lacks one of the network's inputs, or has a column that is not known."""
    names = _inputs(meta)
    missing = [name for name in names if name not in cells]
    known = set(map(cells.spelling, filter(None, (*names, meta["label"], *meta["dropped"]))))
    extra = [name for name in cells.names if name not in known and not takes_text(meta)]
    faults = [f"lacks the columns {listed(missing, 10)}"] if missing else []
    faults += [f"has the unknown columns {listed(extra, 10)}"] if extra else []
    if faults:
        raise GibbscertError(
            f"{cells.origin} {' and '.join(faults)}. Give the columns that the network was "
            "certified on, in any order."
        )


def _unusually_many_outside(codes: np.ndarray, column: Description) -> int:
    """Return the number of cells outside the column's vocabulary, or 0 if the certified rows had
    about as large a share of them."""
    count, usual = int(outside(codes, column).sum()), column.get("outside", 0) * len(codes)
    return count if count > usual + 3 * math.sqrt(usual) else 0


def _from_cells(cells: Cells, meta: Description, decimal: str | None) -> Encoded:
    """Return a table as raw rows, with warnings about unknown categories and changes of scale."""
    if meta["columns"] is None:  # certified as an array, so its columns go by their order
        x = encoding.raw_rows(cells, [{"name": name} for name in cells.names], decimal).x
        return _from_arrays(Arrays(cells.origin, x, None, notes=cells.notes), meta)
    counted = cells.names == [str(k) for k in range(len(cells.names))]  # by pandas
    if cells.unnamed or (counted and not all(name in cells for name in _inputs(meta))):
        cells = _by_position(cells, meta)
    _check_columns(cells, meta)
    x, warnings, _ = encoding.raw_rows(cells, meta["columns"], decimal)
    if takes_text(meta):
        return Encoded(x, warnings, cells.notes)
    unknown = [
        f"Column {column['name']!r} has {count} cells outside its vocabulary; "
        f"they count as 'other'{', told apart by a hash' if 'buckets' in column else ''}."
        for column, codes in zip(meta["columns"], x.T, strict=True)
        if "levels" in column and (count := _unusually_many_outside(codes, column))
    ]
    checked = _from_arrays(Arrays(cells.origin, x, None), meta)
    return Encoded(x, [*warnings, *unknown, *checked.warnings], cells.notes)


def _from_arrays(arrays: Arrays, meta: Description) -> Encoded:
    table = any(step["kind"] == "table" for step in meta["preprocessing"])
    x = checked_x(arrays, allow_empty_cells=table)
    return Encoded(x, [*scales.of_arrays(x, meta), *scales.of_table(x, meta)], arrays.notes)


def _read(path: Source, meta: Description, reading: Reading) -> Cells | Arrays:
    """Return the rows of a file, read with the certified file's header and picture size."""
    if reading.header is None and meta.get("unnamed"):
        reading = reading._replace(header=False)
    expected = [] if reading.header is False else _inputs(meta)
    side = _picture_side(meta)
    reading = reading._replace(image_size=side, white=pictures.white_of(meta["preprocessing"]))
    rows = read_rows(path, reading._replace(expected=expected, new_rows=True))
    if isinstance(rows, Arrays) and rows.files and not side:
        raise GibbscertError(
            f"{path} holds pictures, and this network was not certified on a folder of them. Give "
            "rows of the kind that was certified."
        )
    if isinstance(rows, Cells) and not takes_text(meta):
        totals.require_none_among_new(rows)
    return rows


def encode_keeping(
    path: Path, meta: Description, reading: Reading, names: Sequence[str]
) -> tuple[Encoded, dict[str, list[str]]]:
    """Return a file's encoded rows, and the text of the columns `names`, which the certified file
    need not have had. For pictures, the second result has the name of each file."""
    cells = _read(path, meta, reading)
    if not names:
        files = cells.files if isinstance(cells, Arrays) else ()
        return _encoded(cells, meta, reading), {"file": list(files)} if files else {}
    if not isinstance(cells, Cells):
        raise GibbscertError(f"{path} holds arrays, so it has no columns to keep.")
    kept = {cells.spelling(name): cells.as_written(name) for name in names}
    if meta["columns"] is None:  # all others are inputs, in their order
        others = [name for name in cells.names if name not in kept]
        if len(others) == math.prod(meta["raw_shape"]):
            cells = replace(cells, names=others, columns=list(map(cells.values, others)))
    elif cells.unnamed:
        placed = dict(zip(cells.names, _by_position(cells, meta).names, strict=False))
        if taken := [name for name in kept if placed.get(name) in _inputs(meta)]:
            raise GibbscertError(
                f"{path} has no header, so by its place {taken[0]!r} would be an input of the "
                "network. To keep it, give the file a header."
            )
    return _from_cells(cells, {**meta, "dropped": [*meta["dropped"], *kept]}, reading.decimal), kept


def encode_batch(
    path: Source, meta: Description, reading: Reading
) -> tuple[Encoded, Cells | Arrays]:
    """Return a batch's encoded rows, and the rows as they were read. They may have any further
    columns, such as a date."""
    rows = _read(path, meta, reading)
    if isinstance(rows, Arrays):
        return _encoded(rows, meta, reading), rows.test if rows.test and rows.named_train else rows
    if rows.unnamed and meta["columns"]:
        rows = _by_position(rows, meta)
    return _from_cells(rows, {**meta, "dropped": rows.names}, reading.decimal), rows


def encode(source: Any, meta: Description, reading: Reading | None = None) -> Encoded:
    """Return raw rows from a file, a data frame or an array. `meta` is the network's metadata."""
    reading, source = reading or Reading(), as_pandas(source)
    rows: Cells | Arrays
    if isinstance(source, str | os.PathLike):
        rows = _read(Path(source), meta, reading)
    elif isinstance(source, np.ndarray):
        rows = Arrays("The array", source, None)
    elif hasattr(source, "columns") and hasattr(source, "index"):
        if meta["columns"] is None:  # they go by their order, so their names may repeat
            source = source.set_axis(range(source.shape[1]), axis=1)
        rows = from_frame(source, "The data frame", _inputs(meta))
    else:
        raise GibbscertError(
            f"Rows come as a file, a data frame, an array or a tensor, and not as a "
            f"{type(source).__name__}."
        )
    return _encoded(rows, meta, reading)


def _encoded(rows: Cells | Arrays, meta: Description, reading: Reading) -> Encoded:
    """Return a table or arrays as raw rows. Of a file with training and test rows, the test rows
    are taken."""
    if isinstance(rows, Cells):
        return _from_cells(rows, meta, reading.decimal)
    if takes_text(meta) or any("levels" in column for column in meta["columns"] or ()):
        raise GibbscertError(
            f"{rows.origin} is of the wrong kind. This network takes a table with named columns."
        )
    if rows.test and rows.named_train:
        rows = rows.test._replace(
            notes=["It holds training and test rows; the test rows were read."]
        )
    return _from_arrays(rows, meta)
