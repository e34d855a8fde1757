"""Preprocess rows of numbers, whether they are numpy arrays or torch tensors."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gibbscert.base.arrays import Array, cast, constant, library_of

Step = Mapping[str, Any]


def _affine(x: Array, step: Step) -> Array:
    return (x - constant(step["centre"], x)) / constant(step["spread"], x)


class _Input(NamedTuple):
    """This describes one input of a table's network: a number, or the flag of a level or NaN."""

    column: int
    kind: int
    level: float = 0
    centre: float = 0.0
    spread: float = 1.0
    pivot: float = 0.0
    unit: float = 1.0


_NUMBER, _BENT, _LEVEL, _EMPTY, _BUCKET = range(5)


def _inputs(columns: Sequence[Step]) -> Iterator[_Input]:
    """Yield the network's inputs for these columns: one for a number, one for each category.

    A column with `flag_empty` has one more, which marks an empty cell.
    """
    for k, column in enumerate(columns):
        if column.get("by_value"):
            yield from (_Input(k, _LEVEL, float(level)) for level in column["levels"])
            buckets = column.get("buckets", 0)  # each code falls into one, by its remainder
            yield from (_Input(k, _BUCKET, rest, unit=buckets) for rest in range(buckets))
        elif "levels" in column:
            codes = range(len(column["levels"]) + column.get("buckets", 0))
            yield from (_Input(k, _LEVEL, code) for code in codes)
        elif "bend" in column:
            yield _Input(k, _BENT, **column["bend"])
        else:
            yield _Input(k, _NUMBER, 0, column["centre"], column["spread"])
        if column["flag_empty"]:
            yield _Input(k, _EMPTY)


def _table(x: Array, step: Step) -> Array:
    """Return a table's inputs: numbers scaled and clipped, and categories one-hot.

    NaN stands for an empty cell.
    """
    inputs, library = list(_inputs(step["columns"])), library_of(x)
    column, kind, level, centre, spread, pivot, unit = constant(inputs, x).T
    cells = numbers = x[:, cast(column, library.int64)]
    if any(each.kind == _BENT for each in inputs):
        offset = (cells - pivot) / unit
        bent = library.sign(offset) * library.log1p(abs(offset))
        numbers = library.where(kind == _BENT, bent, cells)
    scaled = ((numbers - centre) / spread).clip(-step["clip"], step["clip"])
    empty = library.isnan(cells)
    marks = ((kind == _LEVEL) & (cells == level)) | ((kind == _EMPTY) & empty)
    if any(each.kind == _BUCKET for each in inputs):
        rest = library.floor(cells) - unit * library.floor(cells / unit)
        marks = marks | ((kind == _BUCKET) & (rest == level))
    return library.where((kind <= _BENT) & ~empty, scaled, cast(marks, x.dtype))


def with_periodic(x: Array, columns: Array, frequencies: Array, amplitude: float) -> Array:
    """Return [x, a·sin(f·x), a·cos(f·x)] on the last axis, with amplitude a and frequencies f."""
    library, count = library_of(x), len(columns) * len(frequencies)
    phases = (x[..., columns, None] * frequencies).reshape(*x.shape[:-1], count)
    waves = (amplitude * wave(phases) for wave in (library.sin, library.cos))
    return library.concatenate([x, *waves], -1)


OF_NUMBERS: dict[str, Callable[[Array, Step], Array]] = {"affine": _affine, "table": _table}
