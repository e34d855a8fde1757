"""CSV and TSV files as people and spreadsheets save them."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from gibbscert.data.cells import Cells, tidy
from gibbscert.data.idx import unpacked
from gibbscert.errors import GibbscertError
from gibbscert.memory import require_memory

DELIMITERS = "\t;,|"
SAMPLE_ROWS = 200
BYTES_PER_CHARACTER = 20  # that the parsed table takes in memory
Record = tuple[int, list[str]]


def _decode(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    mend = "Use fewer rows, or an NPZ file."
    require_memory(BYTES_PER_CHARACTER * path.stat().st_size, f"Reading {path}", mend)
    content, notes = unpacked(path), []
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise GibbscertError(f"{path} is a workbook or an archive. Save the sheet as CSV.")
    if encoding is None and content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    try:
        try:
            text = content.decode(encoding or "utf-8")
        except UnicodeDecodeError:
            text = content.decode(encoding or "cp1252")
            notes = [
                f"{path.name} is not UTF-8 and was read as Windows-1252; `encoding` overrides that."
            ]
    except (UnicodeError, LookupError) as error:
        raise GibbscertError(
            f"Cannot decode {path} ({error}). Set `encoding`, or save it as UTF-8."
        ) from None
    if "\0" in text:
        raise GibbscertError(
            f"{path} is not a text table. If it is UTF-16, set `encoding` to say so."
        )
    return text.lstrip("\ufeff").rstrip("\x1a"), notes


def _records(text: str, delimiter: str, path: Path, strict: bool) -> Iterator[Record]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    start, lines = 1, text.replace("\r\n", "\n").replace("\r", "\n").split("\n") if strict else []
    width = 0
    try:
        for row in reader:
            width = max(width, len(row))
            # A stray quote would swallow the rows after it without a word.
            spanned = [line for line in lines[start - 1 : reader.line_num] if line.strip()]
            if len(spanned) > 1 and all(line.count(delimiter) >= width - 1 > 0 for line in spanned):
                raise csv.Error("a quoted cell runs on over whole rows")
            yield start, list(map(tidy, row))
            start = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise GibbscertError(
                f"{path}, line {start}: {error}. Check its quotation marks."
            ) from None


def _layout(text: str, path: Path, expected: Collection[str]) -> tuple[str, int]:
    """The delimiter and the header's line. The header is the first row with most expected names, or
    failing that the first that is as wide as most rows."""
    options, wanted = [], set(map(str.casefold, expected))
    for delimiter in DELIMITERS:
        sample = islice(_records(text, delimiter, path, strict=False), SAMPLE_ROWS)
        rows = [(line, row) for line, row in sample if any(row)]
        if not rows:
            continue
        width, agreeing = Counter(len(row) for _, row in rows).most_common(1)[0]

        def fitness(record: Record, width: int = width) -> tuple[bool, int]:
            full = 2 * sum(map(bool, record[1])) >= width + (width > 1) and len(record[1]) >= width
            return full, len(wanted.intersection(map(str.casefold, record[1])))

        line, row = max(rows, key=lambda record: fitness(record)[::-1])
        options.append(
            ((fitness((line, row))[1], width > 1, len(row) > 1, agreeing), delimiter, line)
        )
    if not options:
        raise GibbscertError(f"{path} is empty. It needs a header row, then one row per example.")
    return max(options, key=lambda option: option[0])[1:]


def read_delimited(path: Path, expected: Collection[str], encoding: str | None) -> Cells:
    """`expected` are column names that help to find the header."""
    text, notes = _decode(path, encoding)
    delimiter, header_line = _layout(text, path, expected)
    records = list(_records(text, delimiter, path, strict=True))
    header = next(row for line, row in records if line == header_line)
    body = [(line, row) for line, row in records if line > header_line and any(row)]
    width = max(k + 1 for k, name in enumerate(header) if name)
    above = [row for line, row in records if line < header_line and any(row)]
    if sum(len(row) >= width > 1 and all(row[:width]) for row in above) > 2:
        raise GibbscertError(
            f"{path}: line {header_line} is the first with the column names asked for, but whole "
            "rows stand above it. Check the names, and put the header first."
        )
    if above and not re.fullmatch(r"sep=.?", "".join(above[0])):
        notes.append(
            f"{path.name}: the header is line {header_line}; the lines above it were skipped."
        )
    if joined := sum(any("\n" in cell for cell in row) for _, row in body):
        notes.append(f"{path.name}: {joined} rows have a quoted cell that spans several lines.")
    after = [row for line, row in records if line > header_line]
    if blank := sum(len(row) > 1 and not any(row) for row in after) + (width == 1) * after.count(
        []
    ):
        notes.append(f"{path.name}: {blank} rows with nothing in them were skipped.")
    for line, row in body:
        if len(row) < width or any(row[width:]):
            raise GibbscertError(
                f"{path}, line {line}: the row has {len(row)} cells, and the header {width}. "
                f"Complete or remove it; a cell that holds {delimiter!r} needs quotation marks."
            )
        if row[:width] == header[:width]:
            raise GibbscertError(f"{path}, line {line}: the header stands here again. Remove it.")
    columns = list(zip(*(row[:width] for _, row in body), strict=True)) or [()] * width
    kept = [k for k in range(width) if header[k] or any(columns[k])]
    names = [header[k] or f"column {k + 1}" for k in kept]
    lines = [line for line, _ in body]
    return Cells(str(path), names, [columns[k] for k in kept], lines, "line", delimiter, (), notes)
