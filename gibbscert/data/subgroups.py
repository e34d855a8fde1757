"""The values of a column, each of which gets bounds of its own."""

from collections.abc import Sequence

import numpy as np

from gibbscert.base.errors import GibbscertError
from gibbscert.data.dataset import Subgroups
from gibbscert.data.levels import meaning
from gibbscert.readers.cells import Cell, Cells

MOST_SUBGROUPS = 100  # of one column
EMPTY = "(empty)"


def subgroups_among(column: str, values: Sequence[Cell]) -> Subgroups:
    """Spellings of one value, such as `F` and `f` or `1` and `1.0`, are one subgroup."""
    meanings = {cell: meaning(cell) for cell in dict.fromkeys(values)}
    first: dict[object, Cell] = {}
    for cell, meant in meanings.items():
        first.setdefault(meant, cell)
    if len(first) > MOST_SUBGROUPS:
        raise GibbscertError(
            f"Column {column!r} has {len(first):,} values, and `by` takes at most "
            f"{MOST_SUBGROUPS}. Add a column that bins it at limits fixed in advance. If it names "
            "patients or devices, it is for `group`."
        )
    order = sorted(first, key=lambda meant: (isinstance(meant, str), meant))
    places = {cell: order.index(meant) for cell, meant in meanings.items()}
    names = [str(first[meant]) or EMPTY for meant in order]
    return Subgroups(names, np.array([places[cell] for cell in values], np.uint8))


def subgroups_in(cells: Cells, columns: Sequence[str], label: str) -> dict[str, Subgroups]:
    names = list(dict.fromkeys(map(cells.spelling, columns)))
    if label in names:
        raise GibbscertError(f"{label!r} is the label, so it cannot be in `by`. Name an input.")
    return {name: subgroups_among(name, cells.values(name)) for name in names}
