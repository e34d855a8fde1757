"""What the user has said about their rows and columns. docs/config.md has the `data` keys."""

from collections.abc import Sequence
from typing import NamedTuple


class RowOptions(NamedTuple):
    """For a table and for arrays alike."""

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
