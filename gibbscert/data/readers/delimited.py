"""Read CSV and TSV files as people and spreadsheets save them."""

import codecs
import csv
import io
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from gibbscert.base import limits
from gibbscert.base.errors import GibbscertError
from gibbscert.data.readers.cells import Cell, Cells, Reading, text_cell, tidy
from gibbscert.data.readers.contents import unpacked
from gibbscert.data.readers.grids import SAMPLE_ROWS, Record, as_table, find_header
from gibbscert.data.readers.numbers import is_number

DELIMITERS = "\t;,|"
csv.field_size_limit(limits.MOST_TEXT_BYTES)  # a cell may be a long document

BYTES_PER_CHARACTER = 20  # the memory that a parsed table takes
ENCODINGS = ("utf-8", "windows-1252")  # in this order, unless a byte order mark names UTF-16


def _records(text: str, delimiter: str, *, every_blank: bool = False) -> Iterator[Record]:
    """Yield each row of the text with its line. A run of blank lines is one record, unless
    `every_blank`."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    start, wanted = 1, True
    try:
        for row in reader:
            if row or wanted:
                yield Record(start, list(map(text_cell, row)))
                wanted = every_blank or bool(row)
            start = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {start}: {error}") from None


def _delimiter(text: str, expected: Collection[str]) -> str:
    """Return the delimiter that finds most of the `expected` column names, or else that gives most
    rows the header's width."""

    def fitness(delimiter: str) -> tuple[int, bool, bool, int]:
        """Return a key by which delimiters are ranked. It puts the expected names found first, then
        whether the header and the rows split, and then the rows of equal width."""
        sample: list[Record] = []
        with suppress(csv.Error):
            sample += islice((row for row in _records(text, delimiter) if row.filled), SAMPLE_ROWS)
        if (header := find_header(sample, expected)) is None:
            return 0, False, False, 0
        splits, rows_split = len(header.record.cells) > 1, header.usual_width > 1
        return header.matches, splits, splits == rows_split, header.usual_rows

    return max(DELIMITERS, key=fitness)


def _check_quotes(records: Sequence[Record], delimiter: str) -> int:
    """Return the number of rows with a cell that spans lines. Raise `csv.Error` if such a cell
    seems to hold whole rows, which a stray quotation mark would swallow silently."""
    spanning = [
        (row, k)
        for row in records
        for k, cell in enumerate(row.cells)
        if isinstance(cell, str) and "\n" in cell
    ]
    if not spanning:
        return 0
    ends = [{row.cells[end] for row in records if row.cells} for end in (0, -1)]
    width = max(len(row.cells) for row in records)

    def belongs(cell: str, end: int, neighbour: Cell) -> bool:
        return tidy(cell) in ends[end] or (is_number(tidy(cell)) and is_number(neighbour))

    for row, k in spanning:
        joined = delimiter.join(map(str, row.cells))
        lines = [line.split(delimiter) for line in joined.splitlines() if line.strip()]
        if width == 1 or any(len(line) < width for line in lines):
            continue
        starts_a_row = k > 0 and belongs(lines[-1][0], 0, row.cells[0])
        ends_a_row = k < width - 1 and belongs(lines[0][-1], -1, row.cells[-1])
        if starts_a_row or ends_a_row or (len(lines) > 2 and {*map(len, lines)} == {width}):
            raise csv.Error(f"line {row.line}: a quoted cell runs on over whole rows")
    return len({row.line for row, _ in spanning})


def _require_closed(text: str, records: Sequence[Record], delimiter: str) -> None:
    """Raise `csv.Error` unless each cell of several lines ends at its closing quotation mark.
    Otherwise its marks are two stray ones."""
    lines = io.StringIO(text, newline=None).readlines()
    ends = [*(row.line for row in records[1:]), len(lines) + 1]
    for row, end in zip(records, ends, strict=True):
        if row.cells and end - row.line > 1:
            own = [*lines[row.line - 1 : end - 2], lines[end - 2].rstrip(" \n")]
            try:
                list(csv.reader(own, delimiter=delimiter, skipinitialspace=True, strict=True))
            except csv.Error:
                raise csv.Error(f"line {row.line}: a quoted cell runs on over whole rows") from None


def read_delimited(path: Path, reading: Reading) -> Cells:
    """Return the table in a CSV or TSV file, whose encoding, delimiter and header are detected."""
    text, notes = text_of(path, reading.encoding)
    text = text.rstrip("\r\n")
    limits.require_rows(text.count("\n") - 1, path)
    delimiter = _delimiter(text, reading.expected)
    try:
        records = list(_records(text, delimiter))
        header = find_header(records[: 2 * SAMPLE_ROWS], reading.expected)
        if header and not any(header.record.cells[1:]):  # one column: a blank is an empty cell
            records = list(_records(text, delimiter, every_blank=True))
        spanning = _check_quotes(records, delimiter) if '"' in text else 0
        if spanning:
            _require_closed(text, records, delimiter)
    except csv.Error as error:
        raise GibbscertError(f"{path}, {error}. Check its quotation marks.") from None
    cells = as_table(str(path), records, reading, delimiter)
    cells.notes += notes
    if spanning:
        cells.notes.append(f"{path.name}: {spanning} rows have a quoted cell of several lines.")
    return cells


def text_of(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    """Return a file's decoded text, and a note if it had to be read as Windows-1252."""
    content = unpacked(path, limits.MOST_TEXT_BYTES, BYTES_PER_CHARACTER)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise GibbscertError(
            f"{path} is an archive, or a workbook without the ending .xlsx. Save the sheet as CSV "
            "or .xlsx."
        )
    marked = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for used in [encoding] if encoding else ["utf-16"] if marked else ENCODINGS:
        with suppress(LookupError, UnicodeError):
            if "\0" not in (text := content.removeprefix(codecs.BOM_UTF8).decode(used)):
                break
    else:
        raise GibbscertError(
            f"{path} is not a text table in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Set "
            "`encoding` to the one that it has, or save it as UTF-8."
        )
    notes = []
    if used == "windows-1252" and not encoding:
        notes = [f"{path.name} was read as Windows-1252, not UTF-8; `encoding` overrides that."]
    return text.lstrip("\ufeff").rstrip("\x1a"), notes
