"""Read tables whose columns have types: data frames, Parquet and ARFF."""

import datetime
import math
import re
from collections.abc import Collection, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from gibbscert.base import limits
from gibbscert.base.errors import GibbscertError, listed
from gibbscert.base.memory import require_memory
from gibbscert.data.readers.cells import Cell, Cells, Reading, Rounded, Whole, text_cell, tidy
from gibbscert.data.readers.delimited import text_of

BYTES_PER_CELL = 120
PARQUET = (".parquet", ".pq", ".parq")
_WHOLE_OR_NULL = re.compile(r"0|-?[1-9]\d{0,17}|__HIVE_DEFAULT_PARTITION__")
_ARFF_DATE = re.compile(r"""(?im)^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)date\b.*$""")


def _decimal(value: Decimal) -> Cell:
    """Return a decimal as a cell that keeps its spelling. A whole number that a float cannot hold
    stays exact, since it may be an ID or a class."""
    cell = Whole(value) if value == int(value) != float(value) else Rounded(value)
    cell.written = f"{value:f}"
    return cell


def as_cell(value: Any) -> Cell:
    """Return a Python, numpy or pandas value as a cell. None and NaN are empty, numbers and truth
    values keep their type, and all else becomes text."""
    if isinstance(value, np.datetime64 | np.timedelta64) and isinstance(value.item(), int):
        value = value.astype(f"{value.dtype.kind}8[us]")  # Python has no nanoseconds
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Decimal) and value.is_finite():
        return _decimal(value)
    if isinstance(value, float | Decimal):
        return "" if math.isnan(value) else float(value)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else value if isinstance(value, int) else text_cell(str(value))


def as_pandas(rows: Any) -> Any:
    """Return a data frame of any library, such as polars or Arrow, as one of pandas. Anything else
    is returned as it is."""
    import narwhals
    from narwhals.dependencies import is_into_dataframe, is_pandas_dataframe

    if (
        isinstance(rows, np.ndarray | list)
        or is_pandas_dataframe(rows)
        or not is_into_dataframe(rows)
    ):
        return rows
    return narwhals.from_native(rows).to_arrow().to_pandas(integer_object_nulls=True)


def from_frame(frame: Any, origin: str, wanted: Collection[str] = ()) -> Cells:
    """Return a pandas data frame as a table. A named index becomes a column if it is `wanted`, and
    otherwise draws a note."""
    from pandas.api import types

    limits.require_columns(frame.shape[1], origin)
    folded = set(map(str.casefold, wanted))
    index = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if used := [name for name in index if tidy(str(name)).casefold() in folded]:
        frame = frame.reset_index(used)
    names, columns, text = [tidy(str(name)) for name in frame.columns], [], set()
    for name, (_, series) in zip(names, frame.items(), strict=True):
        pairs = zip(series.tolist(), series.isna(), strict=True)
        columns.append(["" if empty else as_cell(value) for value, empty in pairs])
        if types.infer_dtype(series) in ("string", "categorical", "boolean"):
            text.add(name)
    cells = Cells(origin, names, columns, range(1, len(frame) + 1), "row", None, text)
    if unused := [str(name) for name in index if name not in used]:
        levels = (level for level in index if level not in used)
        cells.index = {str(k): list(map(as_cell, frame.index.get_level_values(k))) for k in levels}
        cells.notes.append(
            f"{Path(origin).name}: the index {listed(unused)} is not a column and was left out. "
            "To use it, store it as a column (reset_index)."
        )
    return cells


def parquet_parts(folder: Path) -> list[Path]:
    """Return the Parquet files below a folder, without those that writers leave under names that
    start with a dot or an underscore."""
    files = (file for file in folder.rglob("*") if file.suffix.lower() in PARQUET)
    visible = (f for f in files if not any(p[0] in "._" for p in f.relative_to(folder).parts))
    return sorted(filter(Path.is_file, visible))


def _partitions(folder: Path, files: Sequence[Path]) -> dict[str, bool]:
    """Return the keys of the subfolders named key=value, and whether all values of each are plain
    whole numbers. Arrow's own guess would read 01 as 1."""
    whole: dict[str, bool] = {}
    for name in {name for file in files for name in file.relative_to(folder).parent.parts}:
        key, is_partition, value = name.partition("=")
        if is_partition:
            whole[key] = whole.get(key, True) and bool(_WHOLE_OR_NULL.fullmatch(value))
    order = [part.partition("=")[0] for part in files[0].relative_to(folder).parent.parts]
    return {key: whole[key] for key in dict.fromkeys([*order, *sorted(whole)]) if key in whole}


def _parquet_table(path: Path, files: Sequence[Path], schemas: list[Any]) -> Any:
    """Return the files as one Arrow table, with types that hold the values of every file. By
    default, Arrow would cast every file to the types of the first."""
    import pyarrow
    from pyarrow import dataset

    if not path.is_dir():
        return dataset.dataset(path, format="parquet").to_table()
    try:
        schema = pyarrow.unify_schemas(schemas, promote_options="permissive")
    except pyarrow.ArrowException as error:
        raise GibbscertError(
            f"The Parquet files in {path} give a column two types ({error}). Write them alike."
        ) from None
    keys = pyarrow.schema(
        schema.field(key)
        if key in schema.names
        else (key, pyarrow.int64() if whole else pyarrow.string())
        for key, whole in _partitions(path, files).items()
    )
    folders = {
        "partitioning": dataset.partitioning(keys, flavor="hive"),
        "partition_base_dir": str(path),
    }
    schema = pyarrow.unify_schemas([schema, keys])
    return dataset.dataset(list(map(str, files)), schema, format="parquet", **folders).to_table()


def read_parquet(path: Path, reading: Reading) -> Cells:
    """Return the table in a Parquet file, or in a folder of them. Subfolders named key=value give
    one more column."""
    import pyarrow
    from pyarrow import parquet

    files = parquet_parts(path) if path.is_dir() else [path]
    try:
        parts = [parquet.read_metadata(file) for file in files]
        rows, columns = sum(part.num_rows for part in parts), max(p.num_columns for p in parts)
        size = sum(p.row_group(k).total_byte_size for p in parts for k in range(p.num_row_groups))
        limits.require_rows(rows, path)
        limits.require_columns(columns, path)
        limits.require_size(size, limits.MOST_ARRAY_BYTES, path)
        needed = BYTES_PER_CELL * rows * columns + 2 * size
        require_memory(needed, f"Reading {path}", "Use fewer rows, or an NPZ file.")
        if len({frozenset(part.schema.names) for part in parts}) > 1:
            raise GibbscertError(f"The Parquet files in {path} have different columns. Give one.")
        table = _parquet_table(path, files, [part.schema.to_arrow_schema() for part in parts])
        frame = table.to_pandas(integer_object_nulls=True)
    except (pyarrow.ArrowException, OSError) as error:
        raise GibbscertError(
            f"Cannot read {path} as Parquet ({error}). Replace it with a whole copy."
        ) from None
    return from_frame(frame, str(path), [*reading.expected, *filter(None, [reading.group])])


def read_arff(path: Path, reading: Reading) -> Cells:
    """Return the table in an ARFF file. Nominal, string and date attributes are categorical."""
    import arff

    text, notes = text_of(path, reading.encoding)
    text = _ARFF_DATE.sub(r"\1string", "\n".join(text.splitlines()))
    rows: list[list[Cell]] = []
    try:
        content = arff.loads(text, return_type=arff.DENSE_GEN)
        names = [tidy(name) for name, _ in content["attributes"]]
        limits.require_columns(len(names), path)
        needed = BYTES_PER_CELL * len(names) * (text.count("\n") - len(names))  # it may be sparse
        require_memory(needed, f"Reading {path}", "Use fewer rows.")
        for row in content["data"]:
            rows.append(list(map(as_cell, row)))
    except (arff.ArffException, ValueError, IndexError) as error:
        problem = getattr(error, "message", str(error)).replace(" at line %d", "").rstrip(".,")
        line = getattr(error, "line", 0)
        place = f"line {line}" if line > 0 else f"row {len(rows) + 1}"
        raise GibbscertError(
            f"{path}, {place}: this is not ARFF ({problem}). Correct it."
        ) from None
    kinds = zip(names, content["attributes"], strict=True)
    nominal = {name for name, (_, kind) in kinds if kind not in ("NUMERIC", "REAL", "INTEGER")}
    columns, numbers = list(zip(*rows, strict=True)), range(1, len(rows) + 1)
    return Cells(str(path), names, columns, numbers, "row", None, nominal, notes)
