"""Handle rows that share a patient or a device, whose groups are then the independent units."""

import re
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from gibbscert.base.errors import GibbscertError
from gibbscert.base.streams import Streams
from gibbscert.data.dataset import Companions, Dataset
from gibbscert.data.dependence import FEWEST_GROUPS
from gibbscert.data.levels import LOST_IN_FRAMES, meaning
from gibbscert.data.readers.cells import Cell, Cells
from gibbscert.data.readers.frames import as_cell
from gibbscert.data.readers.numbers import looks_numeric

FEWEST_RUNS = 20
GIVEN_GROUPS = "(groups)"  # the name of those that were given in Python
_NAMES_A_KEY = re.compile(r"(?i)(.*[\W_])?(id|uuid)|(?-i:.*[a-z]I[dD])")


class Groups(NamedTuple):
    of_row: np.ndarray  # numbered as they first appear
    counted: np.ndarray  # each group's one row, on which errors are counted

    def others_of(self, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the uncounted rows of the groups `kept`, and the index in `kept` of each one's
        group. `kept` must be sorted."""
        others = np.isin(self.of_row, kept)
        others[self.counted] = False
        return np.flatnonzero(others), np.searchsorted(kept, self.of_row[others])


def groups_of(cells: Cells, name: str, seed: int) -> Groups:
    """Return the groups that the column `name` defines, each with one uniformly chosen row to
    count. Two spellings of one name are one group."""
    values = cells.values(name)
    cells.require_no_errors(name)
    if (unknown := next((c for c in values if c == "" or c in LOST_IN_FRAMES), None)) is not None:
        raise cells.fault(name, unknown, "names no group. Fill it in, or remove the row.")
    numbers: dict[object, int] = {}
    of_row = np.array([numbers.setdefault(meaning(cell), len(numbers)) for cell in values])
    order = Streams(seed, "groups").generator().permutation(len(of_row))
    return Groups(of_row, order[np.unique(of_row[order], return_index=True)[1]])


def group_cells(names: Any, rows: int) -> list[Cell]:
    """Return the cells of an array or a list that names each row's group."""
    values = np.asarray(names, object)
    if values.shape != (rows,):
        raise GibbscertError(f"groups has the shape {list(values.shape)}. Give one for each row.")
    return list(map(as_cell, values))


def groups_among(names: Any, rows: int, seed: int) -> Groups:
    """Return the groups of an array or a list that names each row's."""
    cells = Cells.of_arrays("The data", {"groups": group_cells(names, rows)})
    return groups_of(cells, "groups", seed)


def record_groups(
    dataset: Dataset, name: str, groups: Groups, x: np.ndarray, y: np.ndarray, kept: np.ndarray
) -> None:
    """Add the groups' name and their uncounted rows to the dataset. `x` and `y` are all the rows,
    and `kept` the groups that are certified."""
    others, of = groups.others_of(kept)
    dataset.group, dataset.companions = name, Companions(x[others], y[others], of)
    dataset.source["unit"][others] = of
    dataset.notes.append(
        f"The {len(y)} rows form {len(groups.counted)} groups by {name!r}. Errors are counted on "
        "one random row of each, and n counts groups."
    )


def _looks_like_groups(name: str, values: Sequence[Cell]) -> bool:
    """Return whether a column with repeated values is named as a key is, or holds text whose many
    values each fill one run of rows."""
    if isinstance(values, np.ndarray) and not _NAMES_A_KEY.fullmatch(name):  # these are numbers
        return False
    filled = [cell for cell in values if cell != ""]
    distinct = len(set(filled))
    if not FEWEST_GROUPS <= distinct < len(filled):
        return False
    if _NAMES_A_KEY.fullmatch(name):
        return True
    in_runs = FEWEST_RUNS <= distinct == sum(1 for _ in groupby(filled)) <= len(filled) / 1.5
    return in_runs and not looks_numeric(filled)


def group_warnings(cells: Cells, but: Collection[str]) -> list[str]:
    """Return a warning for each column, except those in `but`, that looks like a group. Dropped
    columns count too, since dropping one does not make its rows independent."""
    return [
        f"Column {name!r} looks like a group: its values repeat. If rows that share one are "
        "dependent, the certificate is void: name the column with --group or data.group, or pass "
        "it as `groups` in Python."
        for name, values in zip(cells.names, cells.columns, strict=True)
        if name not in but and _looks_like_groups(name, values)
    ]
