"""Typed tables: Parquet files and pandas data frames."""

from pathlib import Path
from typing import Any

from gibbscert.data.cells import Cells, tidy
from gibbscert.errors import GibbscertError
from gibbscert.memory import require_memory

BYTES_PER_CELL = 120


def from_frame(frame: Any, origin: str) -> Cells:
    from pandas.api import types

    names, columns, text = [tidy(str(name)) for name in frame.columns], [], []
    for name, (_, series) in zip(names, frame.items(), strict=True):
        pairs = zip(series.tolist(), series.isna(), strict=True)
        columns.append(["" if empty else tidy(str(value)) for value, empty in pairs])
        if types.infer_dtype(series) in ("string", "categorical", "boolean"):
            text.append(name)
    return Cells(origin, names, columns, range(1, len(frame) + 1), "row", ",", text)


def read_parquet(path: Path) -> Cells:
    import pyarrow
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(path)
        cells = file.metadata.num_rows * file.metadata.num_columns
        require_memory(BYTES_PER_CELL * cells, f"Reading {path}", "Use fewer rows, or an NPZ file.")
        return from_frame(file.read().to_pandas(integer_object_nulls=True), str(path))
    except (pyarrow.ArrowException, OSError) as error:
        raise GibbscertError(
            f"Cannot read {path} as Parquet ({error}). Replace it with a whole copy."
        ) from None
