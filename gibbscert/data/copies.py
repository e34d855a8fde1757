"""Rows that the user has declared to be copies of one observation."""

from collections.abc import Hashable, Iterable

import numpy as np

from gibbscert.data.dataset import Dataset

COPIES = (
    "By the user's word, rows that are equal in inputs and label are copies of one observation, "
    "and one of each was kept. The certificate does not bound the error on traffic in which rows "
    "really repeat."
)


def first_of_each(rows: Iterable[Hashable]) -> np.ndarray:
    """The places of the rows that no earlier one equals."""
    first: dict[Hashable, int] = {}
    for place, row in enumerate(rows):
        first.setdefault(row, place)
    return np.array(list(first.values()))


def record_dropped(dataset: Dataset, rows: int, kept: int) -> None:
    dataset.assumptions.append(COPIES)
    dataset.notes.append(
        f"{rows - kept} of {rows} rows were dropped as copies, as asked. The certificate does not "
        "bound the error on traffic in which rows really repeat."
    )
