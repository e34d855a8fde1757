"""A sheet of an .xlsx workbook. Its numbers and truth values keep their types."""

import warnings
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

from gibbscert.base import limits
from gibbscert.base.memory import require_memory
from gibbscert.data.cells import Cells
from gibbscert.data.frames import as_cell
from gibbscert.data.grids import SAMPLE_ROWS, Record, as_table
from gibbscert.data.reading import Reading
from gibbscert.errors import GibbscertError, listed, suggestion

BYTES_PER_CELL = 40


def _top_cells(sheet: Any) -> set[str]:
    rows = sheet.iter_rows(max_row=SAMPLE_ROWS, values_only=True)
    return {str(cell).strip().casefold() for row in rows for cell in row if cell is not None}


def _chosen(book: Any, path: Path, reading: Reading) -> str:
    """The sheet that is named or numbered, or else the only one that could be meant."""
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


def _records(sheet: Any, path: Path) -> list[Record]:
    """Up to the last row and column with anything in them."""
    rows, width = [], 0
    for values in sheet.iter_rows(values_only=True):
        cells = list(map(as_cell, values))
        while cells and cells[-1] == "":
            cells.pop()
        rows.append(cells)
        width = max(width, len(cells))
        if len(rows) % 1000 == 0:
            require_memory(BYTES_PER_CELL * len(rows) * width, f"Reading {path}", "Use fewer rows.")
    while rows and not rows[-1]:
        rows.pop()
    return [Record(k + 1, cells + [""] * (width - len(cells))) for k, cells in enumerate(rows)]


def _require_computed(formulas: Any, values: Any, path: Path) -> None:
    """A workbook that a program wrote has no values for its formulas, which would read as empty."""
    formulas.reset_dimensions()
    for written, computed in zip(formulas.iter_rows(), values.iter_rows(), strict=True):
        for formula, value in zip(written, computed, strict=True):
            if formula.data_type == "f" and value.value is None and value.data_type == "n":
                raise GibbscertError(
                    f"{path}, cell {formula.coordinate}: the formula has no stored value. Open the "
                    "workbook in a spreadsheet program and save it."
                )


def read_workbook(path: Path, reading: Reading) -> Cells:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        limits.require_size(size, limits.MOST_TEXT_BYTES, path)
        require_memory(4 * size, f"Reading {path}", "Use fewer rows.")
        with (
            warnings.catch_warnings(action="ignore"),  # about styles, which play no part
            closing(load_workbook(path, read_only=True, data_only=True)) as book,
            closing(load_workbook(path, read_only=True)) as formulas,
        ):
            title = _chosen(book, path, reading)
            records = _records(book[title], path)
            if any("" in row.cells for row in records):
                _require_computed(formulas[title], book[title], path)
            several = len(book.worksheets) > 1
    except (OSError, KeyError, ValueError, TypeError, SyntaxError, zipfile.BadZipFile) as error:
        raise GibbscertError(
            f"Cannot read {path} as a workbook ({error}). Save it again, without a password."
        ) from None
    cells = as_table(str(path), records, reading)
    if several:
        cells.notes.append(f"{path.name}: the sheet {title!r} was read.")
    return cells
