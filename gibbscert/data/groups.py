"""Rows that share a patient or a device. The groups are then the independent units."""

import re
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from gibbscert.base.streams import Streams
from gibbscert.data.cells import Cell, Cells
from gibbscert.data.dataset import Companions
from gibbscert.data.levels import LOST_IN_FRAMES, meaning
from gibbscert.data.numbers import looks_numeric

FEWEST_GROUPS = 5  # a column with fewer values passes for a category, whatever its name
FEWEST_RUNS = 20
_UNITS = "patient|subject|participant|person|user|customer|client|account|household|family|device"
_UNITS += "|session|speaker|author|animal|student|visitor|donor|serial|mrn"
_KEY = r"id|uuid|key|no|nr|number|code|name"
_NAMES_A_UNIT = re.compile(rf"(?i)({_UNITS})[\W_]*({_KEY})?|(.*[\W_])?(id|uuid)|(?-i:.*[a-z]I[dD])")


class Groups(NamedTuple):
    of_row: np.ndarray  # numbered as they first appear
    counted: np.ndarray  # each group's one row, on which errors are counted

    def companions(self, x: np.ndarray, y: np.ndarray, kept: np.ndarray) -> Companions:
        """The other rows of the groups `kept`, which is sorted."""
        others = np.isin(self.of_row, kept)
        others[self.counted] = False
        return Companions(x[others], y[others], np.searchsorted(kept, self.of_row[others]))


def groups_of(cells: Cells, name: str, seed: int) -> Groups:
    """Each group's row is a uniform choice. A name in two spellings is one group."""
    values = cells.values(name)
    if (unknown := next((c for c in values if c == "" or c in LOST_IN_FRAMES), None)) is not None:
        raise cells.fault(name, unknown, "names no group. Fill it in, or remove the row.")
    numbers: dict[object, int] = {}
    of_row = np.array([numbers.setdefault(meaning(cell), len(numbers)) for cell in values])
    order = Streams(seed, "groups").generator().permutation(len(of_row))
    return Groups(of_row, order[np.unique(of_row[order], return_index=True)[1]])


def _looks_like_groups(name: str, values: Sequence[Cell]) -> bool:
    """By its name, or as text whose many values each fill one run of rows."""
    filled = [cell for cell in values if cell != ""]
    distinct = len(set(filled))
    if not FEWEST_GROUPS <= distinct < len(filled):
        return False
    if _NAMES_A_UNIT.fullmatch(name):
        return True
    in_runs = FEWEST_RUNS <= distinct == sum(1 for _ in groupby(filled)) <= len(filled) / 1.5
    return in_runs and not looks_numeric(filled)


def group_warnings(cells: Cells, but: Collection[str]) -> list[str]:
    """Dropping such a column does not make its rows independent, so those count too."""
    return [
        f"Column {name!r} looks like a group: its values repeat. If rows that share one are "
        "dependent, the certificate is void: name the column with --group or data.group."
        for name, values in zip(cells.names, cells.columns, strict=True)
        if name not in but and _looks_like_groups(name, values)
    ]
