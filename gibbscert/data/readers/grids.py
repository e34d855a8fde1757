"""Turn the rows of a text file or a sheet into a table, by finding its header and its data."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from gibbscert.base import limits
from gibbscert.base.errors import GibbscertError
from gibbscert.data.readers.cells import Cell, Cells, Reading, numbered
from gibbscert.data.readers.numbers import is_number, looks_numeric

SAMPLE_ROWS = 200
NO_HEADER = "--no-header (data.header: false)"


class Record(NamedTuple):
    line: int
    cells: Sequence[Cell]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


class Header(NamedTuple):
    record: Record
    matches: int  # how many of the expected names it has
    usual_width: int
    usual_rows: int  # how many rows have the usual width


def find_header(sample: Sequence[Record], expected: Collection[str]) -> Header | None:
    """Return the likeliest header: the first row with most of the `expected` names, or else the
    first that is as wide as most rows."""
    rows, wanted = [row for row in sample if row.filled], set(map(str.casefold, expected))
    if not rows:
        return None
    [(width, agreeing)] = Counter(len(row.cells) for row in rows).most_common(1)

    def fitness(row: Record) -> tuple[int, bool]:
        full = len(row.cells) >= width and 2 * row.filled >= width + min(1, width - 1)
        return len(wanted.intersection(str(cell).casefold() for cell in row.cells)), full

    best = max(rows, key=fitness)
    return Header(best, fitness(best)[0], width, agreeing)


def _looks_like_data(first: Record, records: Sequence[Record]) -> bool:
    """Return whether the row `first` looks like data: each of its cells is a number above numbers,
    or a value that its column repeats."""
    wide = (r.cells for r in records if r.line > first.line and len(r.cells) == len(first.cells))
    others = (cells for cells in wide if cells != first.cells)  # a header may stand twice
    below = list(islice(others, 10 * SAMPLE_ROWS))
    names = [str(cell) for cell in first.cells if cell != ""]
    if not below or names == [str(k) for k in range(len(names))]:  # pandas numbers its columns
        return False
    columns = zip(first.cells, zip(*below, strict=True), strict=True)
    return all(
        cell == "" or cell in column or (is_number(cell) and looks_numeric(column))
        for cell, column in columns
    )


def _first_of_data(wide: Sequence[Record], fullest: Record) -> Record:
    """Return the row at which a table without a header starts: the first with a number, or an
    earlier one that shares a value with those after it."""
    start = next((row for row in wide if any(map(is_number, row.cells))), fullest)
    below = (row.cells for row in wide if row.line >= start.line)
    values = {(place, cell) for cells in below for place, cell in enumerate(cells) if cell != ""}
    above = (row for row in wide if row.line < start.line)
    return next((row for row in above if values.intersection(enumerate(row.cells))), start)


def _without_row_names(origin: str, header: Record, body: list[Record]) -> list[Record] | None:
    """Return the rows without their names, or None if they have none. R writes a name before each
    row, and no cell for it in the header."""
    if not body or any(len(r.cells) != len(header.cells) + 1 for r in body):
        return None
    if all(row.cells[-1] == "" for row in body):
        return None
    first = [str(row.cells[0]) for row in body]
    counting = first == [str(k + 1) for k in range(len(body))]
    if not counting and (len(set(first)) < len(first) or looks_numeric(first)):
        raise GibbscertError(
            f"{origin}, line {body[0].line}: each row has one cell more than the header. If the "
            "first holds row names, remove it or give it a name in the header."
        )
    return [Record(row.line, row.cells[1:]) for row in body]


class _Grid:
    """The rows of a text file or a sheet, with the checks and the notes of turning them into a
    table."""

    def __init__(self, origin: str, records: Sequence[Record], reading: Reading, unit: str) -> None:
        self.origin, self.records, self.reading, self.unit = origin, records, reading, unit
        self.name, self.notes = origin.rpartition("/")[2], list[str]()

    def first_row(self) -> Record:
        """Return the header, or the first row of data if there is none."""
        sample = [row for row in self.records[: 50 * SAMPLE_ROWS] if row.filled][:SAMPLE_ROWS]
        first, named = (find_header(sample, each) for each in ((), self.reading.expected))
        if first is None or named is None:
            raise GibbscertError(
                f"{self.origin} is empty. It needs a header row, then one row per example."
            )
        limits.require_columns(len(first.record.cells), self.origin)
        if self.reading.header is False:
            wide = [row for row in sample if len(row.cells) == first.usual_width]
            return _first_of_data(wide, first.record)
        doubtful = self.reading.header is None and not (self.reading.new_rows and named.matches)
        is_title = first.record.filled < named.record.filled
        after_short_header = first.record.line > named.record.line  # as R writes it
        explained = named.matches and (is_title or after_short_header)
        if doubtful and not explained and _looks_like_data(first.record, self.records):
            example = f", as in --label {len(first.record.cells)} or --label last"
            raise GibbscertError(
                f"{self.origin} seems to have no header: {self.unit} {first.record.line} "
                f"looks like the rows below it. Pass {NO_HEADER}, and give columns by number"
                f"{'' if self.reading.new_rows else example}. If it holds the columns' names, pass "
                "--header."
            )
        return named.record

    def check_title(self, first: Record, width: int) -> None:
        """Note any title above the row `first`, and refuse a file that has rows of data there."""
        above = [row for row in self.records if row.line < first.line and row.filled]
        if sum(len(r.cells) >= width > 1 and "" not in r.cells[:width] for r in above) > 2:
            raise GibbscertError(
                f"{self.origin}: {self.unit} {first.line} is the first with the column names asked "
                f"for, but whole rows stand above it. Put the header first, or pass {NO_HEADER}."
            )
        if above and not re.fullmatch(r"sep=.?", "".join(map(str, above[0].cells))):
            self.notes.append(
                f"{self.name}: the table starts at {self.unit} {first.line}; what stands above it "
                "was skipped."
            )

    def counted(self, rows: list[Record], width: int) -> list[Record]:
        """Return the rows that count. Empty ones are skipped, except among rows to predict for, and
        in a single column whose blank lines are kept as empty cells."""
        if all(row.filled for row in rows):
            return rows
        last = max((row.line for row in rows if row.cells), default=0)
        empty = [r for r in rows if not r.filled and (len(r.cells) > 1 or width == 1)]
        empty = [row for row in empty if row.line <= last]
        if not (self.reading.new_rows or (self.reading.keeps_blanks and width == 1)):
            if empty:
                self.notes.append(
                    f"{self.name}: {len(empty)} rows with nothing in them were skipped."
                )
            return [row for row in rows if row.filled]
        if empty:
            self.notes.append(
                f"{self.name}: {len(empty)} rows have nothing in them, the first at {self.unit} "
                f"{empty[0].line}. Each counts as a row of empty cells."
            )
        blanks = [Record(row.line, [""] * width) for row in empty]
        return sorted([*(row for row in rows if row.filled), *blanks], key=lambda row: row.line)

    def check_row(self, row: Record, header: Sequence[Cell], delimiter: str | None) -> None:
        """Refuse a row that does not have the header's width, or that repeats the header."""
        where, width = f"{self.origin}, {self.unit} {row.line}", len(header)
        if len(row.cells) < width or any(cell != "" for cell in row.cells[width:]):
            quoting = (
                f"; a cell that holds {delimiter!r} needs quotation marks" if delimiter else ""
            )
            raise GibbscertError(
                f"{where}: the row has {len(row.cells)} cells, and the table {width} columns. "
                f"Complete or remove it{quoting}."
            )
        if row.cells[:width] == header:
            raise GibbscertError(f"{where}: the header is repeated here. Remove it.")


def as_table(
    origin: str, records: Sequence[Record], reading: Reading, delimiter: str | None = None
) -> Cells:
    """Return the rows of a text file or a sheet as a table, without any title above it, row names
    or columns that have neither a name nor a value."""
    grid = _Grid(origin, records, reading, "line" if delimiter else "row")
    first, unnamed = grid.first_row(), reading.header is False
    rows = [row for row in records if row.line > first.line or (unnamed and row is first)]
    if unnamed:
        usual = Counter(len(row.cells) for row in rows if row.filled).most_common(1)[0][0]
        header: Sequence[Cell] = numbered(usual)
    else:
        header = first.cells[: max(k + 1 for k, name in enumerate(first.cells) if name != "")]
    grid.check_title(first, len(header))
    body = grid.counted(rows, len(header))
    if not unnamed and (shorter := _without_row_names(origin, first, body)):
        grid.notes.append(f"{grid.name}: each row starts with a row name, which was left out.")
        body = shorter
    for row in body:
        if len(row.cells) != len(header) or row.cells == header:
            grid.check_row(row, header, delimiter)
    rows_cells = [row.cells for row in body]
    columns = [tuple(map(itemgetter(k), rows_cells)) for k in range(len(header))] if body else []
    names = [
        str(name) or fallback for name, fallback in zip(header, numbered(len(header)), strict=True)
    ]
    kept = [k for k, cells in enumerate(columns) if header[k] != "" or cells.count("") < len(cells)]
    if unnamed and not reading.new_rows:
        while len(kept) > 1 and columns[kept[-1]].count("") == len(body):  # a trailing delimiter
            kept.pop()
    return Cells(
        origin,
        [names[k] for k in kept],
        [columns[k] for k in kept],
        [row.line for row in body],
        grid.unit,
        delimiter,
        notes=grid.notes,
        unnamed=unnamed,
    )
