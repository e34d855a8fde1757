"""Define `Dataset`, the raw rows with their preprocessing, and the user's options for reading
them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


class Subgroups(NamedTuple):
    """The distinct values of a column, and the index of each row's value among them."""

    names: list[str]
    of_row: np.ndarray

    def on(self, rows: np.ndarray) -> "Subgroups":
        return self._replace(of_row=self.of_row[rows])


class Companions(NamedTuple):
    """The other rows of the certified rows' groups. They may train a network, but no error is
    counted on them."""

    x: np.ndarray
    y: np.ndarray
    of: np.ndarray  # the certified row whose group each belongs to


class Learning(NamedTuple):
    """The rows that a prior is learnt from. No certificate counts them."""

    x: np.ndarray
    y: np.ndarray
    of: np.ndarray  # the number of each row's group


@dataclass
class Dataset:
    """The rows of an experiment, with their preprocessing and all that is assumed of them.

    `x` holds raw inputs. `y` holds indices into `classes`, or numbers if there are no classes. Only
    these training rows enter a certificate, and the test rows never do.
    """

    x: np.ndarray
    y: np.ndarray
    classes: list[str]
    test: tuple[np.ndarray, np.ndarray] | None = None
    preprocessing: list[dict[str, Any]] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    columns: list[dict[str, Any]] | None = None  # how a table's cells become numbers
    label: str | None = None
    dropped: list[str] = field(default_factory=list)
    unnamed: list[str] | None = None  # all columns in their order, if the file had no header
    held_out: int = 0  # the number of preprocessing rows, which are not in `x`
    # The preprocessing rows' inputs and labels, which may still train a network.
    preprocessing_rows: tuple[np.ndarray, np.ndarray] | None = None
    group: str | None = None  # the column; `x` then holds one random row of each group
    companions: Companions | None = None
    learning: Learning | None = None
    sha256: str | None = None  # the digest of the user's file
    # Digests by which a folder recognises these rows.
    marks: list[str] = field(default_factory=list)
    target: dict[str, Any] | None = None  # a regression's scale and tolerance
    subgroups: dict[str, Subgroups] = field(default_factory=dict)  # each row's subgroup, by column
    places: np.ndarray | None = None  # the index of each row of `x` among those that were given
    against: np.ndarray | None = None  # another model's predictions on them, and then its errors
    # For each row that was given: the place in `x` of it or its group as `unit`, or else -1; and
    # its `line` in a table, or the `file` of a picture.
    source: dict[str, np.ndarray] = field(default_factory=dict)


class RowOptions(NamedTuple):
    """The user's options for the rows of a table or of arrays. docs/reference/config.md has the
    keys."""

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
