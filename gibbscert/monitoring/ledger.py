"""What a monitor has counted, so that it counts nothing twice. It holds digests, and no cell.

To drop a row because it equals an earlier one by chance would be as wrong as to count one twice:
right answers repeat more often than wrong ones. So equality counts only where chance is ruled out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import gammaln

from gibbscert.data.columns import Column
from gibbscert.data.marks import row_digests, sequence_digest
from gibbscert.monitoring.batches import Labelled

UNLIKELY_BATCH, UNLIKELY_ROW = 1e-3, 1e-5  # the chances of a match that are neglected


def _none() -> np.ndarray:
    return np.empty(0, np.uint64)


def _chance_of_same_rows(rows: np.ndarray) -> float:
    """In another batch of this size, in any order."""
    counts = np.unique(rows, return_counts=True)[1]
    return math.exp(
        gammaln(len(rows) + 1) + (counts * np.log(counts / len(rows)) - gammaln(counts + 1)).sum()
    )


def _chance_of_same_order(rows: np.ndarray) -> float:
    """By how often each row follows each other, so that a sorted file is no surprise."""
    codes = np.unique(rows, return_inverse=True)[1]
    if codes.max() + 1 > len(rows) / 4:
        return _chance_of_same_rows(rows)
    pairs, counts = np.unique(np.stack([codes[:-1], codes[1:]]), axis=1, return_counts=True)
    surprise = counts @ np.log(counts / np.bincount(codes[:-1])[pairs[0]])
    return (
        _chance_of_same_rows(rows) if len(pairs.T) < 2 * (codes.max() + 1) else math.exp(surprise)
    )


def _chance_of_equal(column: Column) -> float:
    """Of two rows. Where no value repeats, it goes by the number of decimals."""
    shares, values = np.bincount(column.codes()) / len(column.values), column.values
    if not column.numeric or len(shares) < len(values) or np.isnan(values).any():
        return float(shares @ shares)
    decimals = next((k for k in range(12) if (values.round(k) == values).all()), 12)
    spread = float(np.ptp(values)) or abs(float(values[0])) or 1.0
    return min(1 / len(values), 4 * 10.0**-decimals / spread)


def _tell_rows_apart(inputs: Sequence[Column], digests: np.ndarray, earlier: int) -> bool:
    distinct = len(np.unique(digests)) == len(digests)
    return distinct and math.prod(map(_chance_of_equal, inputs)) * earlier < UNLIKELY_ROW


@dataclass
class Ledger:
    batches: list[dict[str, Any]] = field(default_factory=list)
    rows: np.ndarray = field(default_factory=_none)  # by their inputs
    ids: np.ndarray = field(default_factory=_none)
    groups: np.ndarray = field(default_factory=_none)

    def _repeated(self, rows: np.ndarray, file: str) -> int:
        """The number of leading rows that are a whole earlier batch."""
        whole, known, longest = sequence_digest(np.sort(rows)), {}, 0
        for earlier in self.batches:
            size = earlier["labelled"]
            if longest < size <= len(rows):
                if size not in known:
                    known[size] = sequence_digest(rows[:size])
                in_order = earlier["ordered"] == known[size]
                if in_order or earlier["sorted"] == whole:
                    chance = (_chance_of_same_order if in_order else _chance_of_same_rows)(
                        rows[:size]
                    )
                    same = earlier["file"] == file or chance * len(self.batches) < UNLIKELY_BATCH
                    longest = size if same else longest
        return longest

    def _unseen(
        self, batch: Labelled, rows: np.ndarray, inputs: np.ndarray, file: str
    ) -> np.ndarray:
        unseen = np.arange(len(rows)) >= batch.leading_certified
        if batch.ids is not None and batch.lasting_ids:
            first = np.isin(np.arange(len(rows)), np.unique(batch.ids, return_index=True)[1])
            unseen &= first & ~np.isin(batch.ids.view(np.uint64), self.ids)
        earlier = np.concatenate([self.rows, batch.certified_rows])
        if _tell_rows_apart(batch.inputs, inputs, len(earlier)):
            unseen &= ~np.isin(inputs, earlier)
        repeated = 0 if batch.lasting_ids and len(self.ids) else self._repeated(rows, file)
        return unseen & (np.arange(len(rows)) >= repeated)

    def admit(self, batch: Labelled, file: str, generator: np.random.Generator) -> np.ndarray:
        """The rows to count, in a random order, since a file may be sorted by what went wrong.
        Each group counts once, by a random row. `file` differs whenever one is written anew."""
        rows, inputs = batch.contents, row_digests(batch.inputs)
        new = generator.permutation(np.flatnonzero(self._unseen(batch, rows, inputs, file)))
        if not len(new):
            return new
        self.rows = np.union1d(self.rows, inputs)
        if batch.ids is not None:
            self.ids = np.union1d(self.ids, batch.ids.view(np.uint64))
        if batch.groups is not None:
            names, first = np.unique(batch.groups[new].view(np.uint64), return_index=True)
            new = generator.permutation(new[first[~np.isin(names, self.groups)]])
            self.groups = np.union1d(self.groups, names)
        digests = {"sorted": sequence_digest(np.sort(rows)), "ordered": sequence_digest(rows)}
        self.batches.append({"file": file, "labelled": len(rows), "counted": len(new), **digests})
        return new
