"""Read a column that has a score for each row, within a range that the user has stated."""

from collections.abc import Sequence

import numpy as np

from gibbscert.base.errors import GibbscertError
from gibbscert.data.labels import TRUTH_WORDS
from gibbscert.data.numeric_labels import numbers_in
from gibbscert.data.readers.cells import Cells

_MISSING = (
    "is no value. Fill it in: leaving out the rows without one would bias the mean, so give those "
    "the worst possible value."
)


def _truth_values(cells: Cells, name: str) -> np.ndarray | None:
    """Return the column as truth values, or None if it has none. It cannot have other cells too."""
    texts = cells.texts(name)
    meant = {text: TRUTH_WORDS.get(text.lower()) for text in dict.fromkeys(texts)}
    others = [text for text, truth in meant.items() if truth is None]
    if len(others) == len(meant):
        return None
    if others:
        mixed = (
            "is in a column of true and false. Write all the cells as true or false, or as numbers."
        )
        raise cells.fault(name, others[0], mixed if others[0] else _MISSING)
    return np.fromiter(map(meant.get, texts), bool, len(texts))


def _refuse(cells: Cells, name: str, bad: np.ndarray, problem: str) -> None:
    if bad.any():
        raise cells.fault(name, cells.values(name)[int(bad.argmax())], problem)


def values_in(
    cells: Cells, name: str, ends: Sequence[float] | None, binary: bool, decimal: str | None
) -> np.ndarray:
    """Return the column's values, which lie between the `ends`.

    They are truth values only if the column's type or the user's word (`binary`) says that there
    are two. Numbers that happen to be 0 and 1 stay numbers, since other rows may lie between.
    """
    values = _truth_values(cells, name)
    if values is None:
        values = numbers_in(cells, name, decimal, "a value other than true, false, yes or no")
        _refuse(cells, name, np.isnan(values), _MISSING)
        if binary:
            _refuse(cells, name, ~np.isin(values, (0, 1)), "is neither 0 nor 1, as `binary` says.")
            return values.astype(bool)
        if ends is None:
            raise GibbscertError(
                f"The mean of {name!r} needs the lowest and the highest value that any row could "
                "have, which these rows cannot show. Give them as --range LOW HIGH (range=). If "
                "each row is 0 or 1, say so with --binary (binary=True)."
            )
    least, most = ends or (0, 1)
    outside = f"is outside the range from {least:g} to {most:g}. Correct the cell, or the range."
    _refuse(cells, name, (values < least) | (values > most), outside)
    return values if (least, most) == (0, 1) else values.astype(float)
