"""What a reader of files is told, and what it returns for a file of arrays."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np


class Reading(NamedTuple):
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: bool | None = None  # None expects one, and refuses a first row that looks like data
    label: str | None = None
    group: str | None = None
    expected: Collection[str] = ()  # names that help to find the header
    new_rows: bool = False  # each is to get a prediction, so an empty row counts
    image_size: int | None = None  # the side that pictures are resized to
    white: int | None = None  # of 16-bit pictures, if it is not to be read off them


class Arrays(NamedTuple):
    origin: str
    x: np.ndarray
    y: np.ndarray | None
    test: "Arrays | None" = None  # that the same file or folder holds
    notes: Sequence[str] = ()
    names: Sequence[str] | None = None  # of the columns, if the rows came from a frame
    named_train: bool = True  # as x_train is, and a plain x is not
    files: Sequence[str] = ()  # of each row, if they are pictures
    white: int | None = None  # of those with 16 bits
