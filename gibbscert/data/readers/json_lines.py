"""Read JSON Lines files, in which each line is one row, written as an object.

Each line goes through `json`, since the readers of whole tables misread some. `pandas.read_json`
rounds a large whole number in a column with a null, which merges IDs, keeps the last value of a
repeated key, and names no bad line. `pyarrow.json` rounds whole numbers beyond 64 bits, turns text
into dates, and refuses a column of mixed types.
"""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gibbscert.base import limits
from gibbscert.base.errors import GibbscertError
from gibbscert.base.memory import require_memory
from gibbscert.data.readers.cells import Cell, Cells, Reading, tidy
from gibbscert.data.readers.delimited import text_of
from gibbscert.data.readers.frames import BYTES_PER_CELL, as_cell

ENDINGS = (".jsonl", ".ndjson", ".json")


def _object(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """Return the pairs as a dict. Left alone, `json` would keep the last value of a key."""
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("an object has a key twice")
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def _cells_of(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Cell]]:
    """Yield each cell with its column. The key b inside the object a is the column a.b, and a list
    is its JSON text."""
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _cells_of(value, f"{prefix}{tidy(key)}.")
        elif isinstance(value, list):
            yield prefix + tidy(key), json.dumps(value, ensure_ascii=False)
        else:
            yield prefix + tidy(key), as_cell(value)


def _row_in(line: str, place: str) -> dict[str, Cell]:
    """Return the cells of one line by their names. `place` names the line in an error."""
    try:
        if not isinstance(row := _DECODER.decode(line), dict):
            raise ValueError("it is not an object")
        return _object(list(_cells_of(row)))
    except (ValueError, RecursionError) as error:
        raise GibbscertError(
            f"{place}: this is not a row of JSON Lines ({getattr(error, 'msg', error)}). Write "
            'each row as one object on one line, such as {"label": "cat", "score": 0.9}.'
        ) from None


def read_json_lines(path: Path, reading: Reading) -> Cells:
    """Return the table. A null and a missing key are empty cells. As in Parquet, a column of
    strings or truth values is categorical."""
    text, notes = text_of(path, reading.encoding)
    columns: dict[str, list[Cell]] = {}
    numbers: list[int] = []
    lines = text.split("\n")  # a string may hold the other line breaks of `splitlines`
    limits.require_rows(len(lines) - lines.count(""), path)
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        row = _row_in(line, f"{path}, line {number}")
        if not row.keys() <= columns.keys():
            limits.require_columns(count := len(row.keys() | columns.keys()), path)
            needed = BYTES_PER_CELL * len(lines) * count
            require_memory(needed, f"Reading {path}", "Use fewer rows, or fewer keys.")
            columns |= {name: [""] * len(numbers) for name in row if name not in columns}
        for name, column in columns.items():
            column.append(row.get(name, ""))
        numbers.append(number)
    if not columns:
        raise GibbscertError(f"{path} has no rows. Check the file.")
    worded = {
        name
        for name, column in columns.items()
        if any(cell != "" for cell in column) and all(isinstance(c, str | bool) for c in column)
    }
    values = list(columns.values())
    return Cells(str(path), list(columns), values, numbers, text_columns=worded, notes=notes)
