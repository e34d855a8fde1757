"""Read a sheet of an .xlsx workbook. Its numbers and truth values keep their types.

openpyxl reads it. python-calamine is faster, but gives an error cell and a formula that was never
computed as empty cells, so neither could be refused.
"""

import io
import re
import warnings
import zipfile
import zlib
from contextlib import closing
from pathlib import Path
from typing import Any

from gibbscert.base import limits
from gibbscert.base.errors import GibbscertError, listed, suggestion
from gibbscert.base.memory import require_memory
from gibbscert.data.readers.cells import Cell, Cells, Reading
from gibbscert.data.readers.frames import as_cell
from gibbscert.data.readers.grids import SAMPLE_ROWS, Record, as_table
from gibbscert.data.readers.workbook_parts import bare_workbook

BYTES_PER_CELL = 40
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell\s+ref="([A-Z]+\d+:[A-Z]+\d+)"')
_TO_BE_COMPUTED = re.compile(rb'fullCalcOnLoad="(1|true)"')
_HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row\s[^>]*hidden="(?:1|true)"')
_BROKEN_XML = LookupError, ValueError, TypeError, SyntaxError
_STRICT = b"purl.oclc.org/ooxml"
SPARSEST = 100  # times as many cells in a sheet's rectangle as are filled, once that is large


def _top_cells(sheet: Any) -> set[str]:
    rows = sheet.iter_rows(max_row=SAMPLE_ROWS, values_only=True)
    return {str(cell).strip().casefold() for row in rows for cell in row if cell is not None}


def _chosen(book: Any, path: Path, reading: Reading) -> str:
    """Return the title of the sheet that the user named or numbered, or else of the only one that
    could be meant."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # some programs state wrong ones, and rows would go unread
    if reading.sheet is not None:
        known = {str(k + 1): title for k, title in enumerate(sheets)}
        known |= {title.casefold(): title for title in sheets}
        if reading.sheet.casefold() not in known:
            hint = suggestion(reading.sheet, sheets)
            raise GibbscertError(f"{path} has no sheet {reading.sheet!r}. {hint}")
        return str(known[reading.sheet.casefold()])
    filled = {title: top for title, sheet in sheets.items() if (top := _top_cells(sheet))}
    wanted = set(map(str.casefold, reading.expected))
    fitting = [title for title, top in filled.items() if wanted <= top] or list(filled or sheets)
    if len(fitting) != 1:
        raise GibbscertError(
            f"{path} has the sheets {listed(fitting)}. Name one with --sheet (data.sheet)."
        )
    return str(fitting[0])


def _cell(value: Any) -> Cell:
    from openpyxl.utils.escape import unescape

    return as_cell(unescape(value) if isinstance(value, str) else value)


def _rows(sheet: Any, path: Path) -> list[list[Cell]]:
    """Return a sheet's cells, up to the last row and column with anything in them."""
    rows, width, filled = [], 0, 0
    for values in sheet.iter_rows(values_only=True):
        cells = list(map(_cell, values))
        while cells and cells[-1] == "":
            cells.pop()
        rows.append(cells)
        width, filled = max(width, len(cells)), filled + len(cells) - cells.count("")
        if cells and len(rows) * width > SPARSEST * max(filled, 100_000):
            raise GibbscertError(
                f"{path}, row {len(rows)}: a cell stands far outside the table. Delete it."
            )
        if len(rows) % 1000 == 0:
            require_memory(BYTES_PER_CELL * len(rows) * width, f"Reading {path}", "Use fewer rows.")
    while rows and not rows[-1]:
        rows.pop()
    return [cells + [""] * (width - len(cells)) for cells in rows]


def _fill_merged(rows: list[list[Cell]], sheet_xml: bytes) -> None:
    """Copy the value of each cell that is merged downwards into all its rows. A cell merged across
    columns is a title, and is left alone."""
    from openpyxl.utils import range_boundaries

    for reference in _MERGED.findall(sheet_xml):
        left, top, right, bottom = range_boundaries(reference.decode())
        if left == right and top <= len(rows) and left <= len(rows[0]):
            for row in rows[top:bottom]:
                row[left - 1] = rows[top - 1][left - 1]


def _require_computed(formulas: Any, values: Any, path: Path, *, to_be_computed: bool) -> None:
    """Refuse a formula whose value was never computed. A program that writes a workbook stores no
    values for its formulas, or zeros together with a request to compute them when it is opened."""
    formulas.reset_dimensions()
    for written, computed in zip(formulas.iter_rows(), values.iter_rows(), strict=True):
        for formula, value in zip(written, computed, strict=True):
            unknown = value.value is None or (to_be_computed and value.value == 0)
            if formula.data_type == "f" and value.data_type == "n" and unknown:
                raise GibbscertError(
                    f"{path}, cell {formula.coordinate}: the formula has no stored value. Open the "
                    "workbook in a spreadsheet program, recalculate and save it."
                )


def read_workbook(path: Path, reading: Reading) -> Cells:
    """Return the table on one sheet of a workbook, with the stored values of its formulas."""
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            limits.require_size(size, limits.MOST_TEXT_BYTES, path)
            require_memory(4 * size, f"Reading {path}", "Use fewer rows.")
            about = b"".join(
                archive.read(n) for n in archive.namelist() if n.endswith("workbook.xml")
            )
            if _STRICT in about:
                raise GibbscertError(
                    f"{path} is Strict Open XML. Save it as a usual Excel workbook."
                )
            bare = bare_workbook(archive)
        with (
            zipfile.ZipFile(path) as archive,
            warnings.catch_warnings(action="ignore"),  # about styles, which play no part
            closing(load_workbook(io.BytesIO(bare), read_only=True, data_only=True)) as book,
            closing(load_workbook(io.BytesIO(bare), read_only=True)) as formulas,
        ):
            title = _chosen(book, path, reading)
            rows, pending = _rows(book[title], path), bool(_TO_BE_COMPUTED.search(about))
            sheet_xml = archive.read(book[title]._worksheet_path)
            if re.search(rb"<(\w+:)?f[\s>/]", sheet_xml):
                _require_computed(formulas[title], book[title], path, to_be_computed=pending)
            _fill_merged(rows, sheet_xml)
            several = len(book.worksheets) > 1
    except (*_BROKEN_XML, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise GibbscertError(
            f"Cannot read {path} as a workbook ({error}). Save it again, without a password."
        ) from None
    cells = as_table(str(path), [Record(k + 1, row) for k, row in enumerate(rows)], reading)
    if several:
        cells.notes.append(f"{path.name}: the sheet {title!r} was read.")
    if hidden := len(_HIDDEN_ROW.findall(sheet_xml)):
        cells.notes.append(f"{path.name}: {hidden} hidden or filtered rows were read as well.")
    return cells
