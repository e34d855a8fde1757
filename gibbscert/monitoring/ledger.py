"""What a monitor has counted, so that it counts nothing twice. It holds digests, and no cell."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gibbscert.data.marks import row_digests
from gibbscert.monitoring.batches import Batch

FEWEST_REPEATED = 20  # rows, from which a file that starts with an earlier batch has grown from it
UNLIKELY = 1e-6


def _digest(rows: np.ndarray) -> str:
    return hashlib.sha256(rows.tobytes()).hexdigest()[:32]


def _none() -> np.ndarray:
    return np.empty(0, np.uint64)


@dataclass
class Ledger:
    batches: list[dict[str, Any]] = field(default_factory=list)
    rows: np.ndarray = field(default_factory=_none)
    groups: np.ndarray = field(default_factory=_none)

    def _tells_rows_apart(self, batch: Batch) -> bool:
        """Whether a new row cannot equal an earlier one by chance."""
        shares = (np.bincount(column.codes()) / len(column.values) for column in batch.columns)
        equal = np.prod([each @ each for each in shares])
        return batch.has_id or bool(equal * len(self.rows) < UNLIKELY)

    def _unseen(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        """A mask. Rows that may repeat by chance are known only within a whole earlier batch."""
        if any(each["sorted"] == _digest(np.sort(rows)) for each in self.batches):
            return np.zeros(len(rows), bool)
        starts = (
            each["labelled"]
            for each in self.batches
            if each["labelled"] >= FEWEST_REPEATED
            and each["ordered"] == _digest(rows[: each["labelled"]])
        )
        unseen = np.arange(len(rows)) >= max(starts, default=0)
        distinct = len(np.unique(rows)) == len(rows)
        return (
            unseen & ~np.isin(rows, self.rows)
            if distinct and self._tells_rows_apart(batch)
            else unseen
        )

    def admit(self, batch: Batch, name: str, generator: np.random.Generator) -> np.ndarray:
        """The rows to count, in a random order, since a file may be sorted by what went wrong.
        Each group counts once, by a random row."""
        rows = row_digests(batch.columns)
        new = generator.permutation(np.flatnonzero(self._unseen(batch, rows)))
        if not len(new):
            return new
        self.rows = np.union1d(self.rows, rows[new])
        if batch.groups is not None:
            names, first = np.unique(batch.groups[new].view(np.uint64), return_index=True)
            new = generator.permutation(new[first[~np.isin(names, self.groups)]])
            self.groups = np.union1d(self.groups, names)
        digests = {"sorted": _digest(np.sort(rows)), "ordered": _digest(rows)}
        self.batches.append({"file": name, "labelled": len(rows), "counted": len(new), **digests})
        return new
