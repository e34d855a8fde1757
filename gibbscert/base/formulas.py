"""Escape cells that a spreadsheet would run as a formula, and read them back."""

import re
from collections.abc import Sequence

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def inert(cell: str) -> str:
    """Return the cell, with a leading apostrophe if a spreadsheet would run it as a formula."""
    bare = cell.lstrip()
    formula = len(bare) > 1 and bare[0] in "=+-@" and not _NUMBER.fullmatch(bare.rstrip())
    return f"'{cell}" if formula or (len(cell) > 1 and cell[0] in "\t\r") else cell


def as_before_writing(cells: Sequence[str]) -> list[str]:
    """Return a column without the apostrophes that `inert` added, if it could be its output."""
    distinct = set(cells)
    if any(inert(cell) != cell for cell in distinct):
        return list(cells)
    plain = {cell: cell[1:] for cell in distinct if cell and inert(cell[1:]) == cell}
    return [plain.get(cell, cell) for cell in cells]
