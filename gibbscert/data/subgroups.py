"""Divide the rows into subgroups by a column's values, so that each gets bounds of its own."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from gibbscert.base.errors import GibbscertError, listed
from gibbscert.data.dataset import Subgroups
from gibbscert.data.labels import appearance, sure_keys
from gibbscert.data.levels import meaning
from gibbscert.data.readers.cells import Cell, Cells

MOST_SUBGROUPS = 100  # of one column
EMPTY = "(empty)"


def subgroups_among(column: str, values: Sequence[Cell]) -> Subgroups:
    """Return a subgroup for each value as it was written.

    Merging two could hide a bad one within a good one, and keeping them apart never voids a bound.
    So two spellings are one subgroup only where they would surely be one class, as `1` and `1.0`.
    """
    texts = list(map(str, values))
    keys, first = sure_keys(dict.fromkeys(texts)), dict[str, str]()
    for text, key in keys.items():
        first.setdefault(key, text)
    if len(first) > MOST_SUBGROUPS:
        raise GibbscertError(
            f"Column {column!r} has {len(first):,} values, and `by` takes at most "
            f"{MOST_SUBGROUPS}. Add a column that bins it at limits fixed in advance. If it names "
            "patients or devices, it is for `group`."
        )
    order = sorted(first, key=lambda key: (isinstance(meaning(key), str), meaning(key), key))
    places, empty = {text: order.index(key) for text, key in keys.items()}, EMPTY
    while empty in keys:
        empty = f"({empty})"
    names = [first[key] or empty for key in order]
    return Subgroups(names, np.array([places[text] for text in texts], np.uint8))


def subgroup_warnings(subgroups: Mapping[str, Subgroups]) -> list[str]:
    """Return a warning for each set of values that differ only in how they are spelt."""
    alike = defaultdict(list)
    for column, each in subgroups.items():
        for name in each.names:
            alike[column, meaning(appearance(name))].append(name)
    return [
        f"The values {listed(names)} of {column!r} count as different subgroups. If they are one, "
        "spell them alike."
        for (column, _), names in alike.items()
        if len(names) > 1
    ]


def subgroup_columns(cells: Cells, by: Sequence[str], label: str) -> list[str]:
    """Return the columns that `by` names, as the table spells them."""
    names = list(dict.fromkeys(map(cells.spelling, by)))
    if label in names:
        raise GibbscertError(f"{label!r} is the label, so it cannot be in `by`. Name an input.")
    return names
