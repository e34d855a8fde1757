"""Fingerprint a batch's rows by digests, which are the same in any file and reveal no cell."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gibbscert.auditing.monitoring.batches import Labelled
from gibbscert.base.errors import GibbscertError
from gibbscert.data.columns import Column, compared, exact_stand_ins, stand_ins
from gibbscert.data.groups import groups_of
from gibbscert.data.marks import row_digests
from gibbscert.data.readers.cells import Cell, Cells

LOST_BITS = 16  # the last bits of a float64 are ignored, since saving a table again may change them
_LONG_NUMBER = re.compile(r"-?\d+[.,]\d{10,}(e[+-]?\d+)?")


class Naming(NamedTuple):
    """The columns that the user says name each row and each group."""

    id: str | None = None
    group: str | None = None


class Prints(NamedTuple):
    """The fingerprints of some rows. Each array has a digest for each row."""

    contents: np.ndarray  # of the label, with a network's inputs or an audited model's outputs
    others: np.ndarray  # of all cells but the label and the model's outputs
    layouts: np.ndarray  # of the names of those other columns, and 0 if there are none

    def on(self, rows: np.ndarray) -> "Prints":
        return Prints(*(each[rows] for each in self))

    def whole(self) -> np.ndarray:
        return joined(*self)


def joined(*digests: np.ndarray) -> np.ndarray:
    return row_digests([Column("", each >> np.uint64(11), True) for each in digests])


def _rounded(column: Column) -> Column:
    values, lost = column.values.astype(np.float64), np.uint64(LOST_BITS)
    bits = (values.view(np.uint64) + np.uint64(2 ** (LOST_BITS - 1))) >> lost << lost
    with np.errstate(invalid="ignore"):
        return column._replace(values=np.where(values % 1 > 0, bits.view(np.float64), values))


def _is_long(cell: Cell) -> bool:
    return bool(_LONG_NUMBER.fullmatch(str(cell)))


def _of_cells(cells: Cells, name: str) -> Column:
    """Return a number for each cell, which does not depend on what else its column holds."""
    values = cells.values(name)
    numbers, long = exact_stand_ins(values), np.array(list(map(_is_long, values)))
    numbers[long] = [float(str(cell).replace(",", ".")) for cell in np.array(values, object)[long]]
    return _rounded(Column(name, numbers, True))


def other_columns(batch: Labelled) -> list[str]:
    """Return the columns besides the label and the outputs, or of a very wide table a part of
    them."""
    names = (
        [name for name in batch.cells.names if name not in batch.own_columns] if batch.cells else []
    )
    return [sorted(names, key=str.casefold)[k] for k in compared(len(names))]


def of_contents(contents: Sequence[Column]) -> Prints:
    digests = row_digests(list(map(_rounded, contents))) if contents else np.zeros(0, np.uint64)
    return Prints(digests, np.zeros_like(digests), np.zeros_like(digests))


def prints_of(batch: Labelled) -> Prints:
    """Return the digests by which each of a batch's rows is recognised if it comes again."""
    prints = of_contents(batch.contents)
    if not (batch.cells and (names := other_columns(batch))):
        return prints
    layout = np.uint64(exact_stand_ins([repr([name.casefold() for name in names])])[0])
    others = row_digests([_of_cells(batch.cells, name) for name in names])
    return prints._replace(others=others, layouts=np.full(len(others), layout << np.uint64(11)))


def has_long_contents(batch: Labelled) -> bool:
    """Return whether some column of the contents has more digits than float32 keeps."""
    return any(_are_long(column.values[:100].tolist()) for column in batch.contents)


def has_long_others(batch: Labelled) -> bool:
    cells = batch.cells
    return cells is not None and any(_are_long(cells.values(n)[:100]) for n in other_columns(batch))


def _are_long(cells: Sequence[Cell]) -> bool:
    values = [float(str(cell).replace(",", ".")) for cell in cells if _is_long(cell)]
    with np.errstate(over="ignore"):
        return 2 * sum(float(np.float32(value)) != value for value in values) > len(cells)


def _names(batch: Labelled, column: str, option: str) -> Sequence[Cell]:
    """Return the cells that name each row or group, or raise an error if the column is missing."""
    if batch.cells is None or column not in batch.cells:
        unit = "group" if option == "--group" else "row"
        mend = "Add it" if option == "--id" else "Add it, or name another"
        raise GibbscertError(
            f"Each {unit} must count once, and {batch.origin} has no column {column!r} to name "
            f"them ({option}, or {option.lstrip('-')}=). {mend}."
        )
    return batch.cells.values(column)


def ids_of(batch: Labelled, column: str) -> np.ndarray:
    """Return a digest of each ID as it is written, since `a` and `A` may be two rows."""
    values = _names(batch, column, "--id")
    assert batch.cells is not None
    if batch.cells.spelling(column) in batch.own_columns:
        raise GibbscertError(
            f"{column!r} is the label or an output, and not an ID. Name another --id (id=)."
        )
    if "" in values:
        raise batch.cells.fault(column, "", "names no row. Fill it in, or remove the row.")
    return exact_stand_ins(values).view(np.uint64)


def contents_of_ids(batch: Labelled, inputs: Sequence[str]) -> np.ndarray:
    """Return a digest of all that a row must keep under its ID: its contents and the `inputs`."""
    cells = batch.cells
    given = [_of_cells(cells, name) for name in inputs if name in cells] if cells else []
    return row_digests([*map(_rounded, batch.contents), *given])


def group_names(batch: Labelled, column: str) -> np.ndarray:
    """Return a digest of each row's group. A name in two spellings is one group."""
    values = _names(batch, column, "--group")
    assert batch.cells is not None
    groups_of(batch.cells, batch.cells.spelling(column), 0)  # each row must have one
    return stand_ins([str(cell).removesuffix(".0") for cell in values]).view(np.uint64)
