"""Rows as they were given, what the user has said of them, and what is done to them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


class Subgroups(NamedTuple):
    """The values of a column, and which of them each row holds."""

    names: list[str]
    of_row: np.ndarray

    def on(self, rows: np.ndarray) -> "Subgroups":
        return self._replace(of_row=self.of_row[rows])


class Companions(NamedTuple):
    """Further rows of the certified rows' groups. They may train a network, and count no error."""

    x: np.ndarray
    y: np.ndarray
    of: np.ndarray  # the certified row whose group each belongs to


class Learning(NamedTuple):
    """The rows that a prior is learnt from. No certificate counts them."""

    x: np.ndarray
    y: np.ndarray
    of: np.ndarray  # numbers their groups


@dataclass
class Dataset:
    """`x` is raw and `y` indexes `classes`, or is a number if there are none. Only the training
    rows enter a certificate."""

    x: np.ndarray
    y: np.ndarray
    classes: list[str]
    test: tuple[np.ndarray, np.ndarray] | None = None
    preprocessing: list[dict[str, Any]] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    columns: list[dict[str, Any]] | None = None  # of a table: how cells become numbers
    label: str | None = None
    dropped: list[str] = field(default_factory=list)
    unnamed: list[str] | None = None  # all columns in their order, if the file had no header
    held_out: int = 0  # rows that fitted the preprocessing and are not in `x`
    slice: tuple[np.ndarray, np.ndarray] | None = None  # those rows, which may train a network
    group: str | None = None  # the column; `x` then holds one random row of each group
    companions: Companions | None = None
    learning: Learning | None = None
    sha256: str | None = None  # of the user's file
    marks: list[str] = field(default_factory=list)  # by which a folder knows the rows again
    target: dict[str, Any] | None = None  # of a regression: its scale and its tolerance
    subgroups: dict[str, Subgroups] = field(default_factory=dict)  # of the rows of `x`
    places: np.ndarray | None = None  # of the rows of `x`, among those that were given
    against: np.ndarray | None = None  # another model's predictions on them, and then its errors
    # For each row that was given: the place in `x` of it or its group as `unit`, or else -1; and
    # its `line` in a table, or the `file` of a picture.
    source: dict[str, np.ndarray] = field(default_factory=dict)


class RowOptions(NamedTuple):
    """What the user has said of the rows of a table or of arrays. docs/config.md has the keys."""

    seed: int = 0
    train_size: int | None = None
    classes: list[str] | None = None
    scale: bool = True
    unique: bool = False
    independent: bool = False
    regression: bool = False
    tolerance: float | str | None = None


class ColumnOptions(NamedTuple):
    label: str | None = None
    group: str | None = None
    text: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    keep: Sequence[str] = ()
    decimal: str | None = None
    by: Sequence[str] = ()
    against: str | None = None
