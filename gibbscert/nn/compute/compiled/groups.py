"""Put rows into groups, each of which keeps only the inputs that one of its rows uses.

An input is unused where it has the background value, as a black pixel does. Rows that use the same
inputs are put together. That order is worked out in whole numbers from the rows alone, so every job
on every processor finds the same one.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gibbscert.nn.compute.compiled.caching import cached, inner
from gibbscert.nn.compute.compiled.products import GROUP
from gibbscert.nn.compute.compiled.vectors import Array

TILE = 96  # rows that go through all layers together; a multiple of GROUP and of LANES
POOL = 160 * TILE  # rows among which a group's members are sought


class KernelInputs(NamedTuple):
    x: np.ndarray  # [rows, inputs]
    background: np.float32
    masks: np.ndarray  # [rows, words]: a bit for each input that the row uses


class RowGroups(NamedTuple):
    """This holds the rows in groups, as a sparse matrix.

    Group g has the rows order[GROUP·g:][:GROUP], and the entries starts[g] to starts[g + 1].
    """

    order: np.ndarray  # the last row is repeated to fill the last tile
    starts: np.ndarray
    used: np.ndarray  # each entry's input. A group's last entry is the bias's, whose values are 1
    values: np.ndarray  # [entries, GROUP], less the background


@intrinsic
def _ones(_: Any, word: Any) -> Any:
    """Return the number of bits that are set."""
    return types.int64(types.uint64), lambda _, builder, __, values: builder.ctpop(*values)


@intrinsic
def _lowest(_: Any, word: Any) -> Any:
    """Return the place of the lowest bit that is set."""
    defined_at_zero = ir.IntType(1)(0)
    return types.int64(types.uint64), lambda _, b, __, values: b.cttz(*values, defined_at_zero)


@inner
def _union(masks: Array, rows: Array, word: int) -> Any:
    bits = np.uint64(0)
    for row in rows:
        bits |= masks[row, word]
    return bits


@inner
def gather(inputs: KernelInputs, rows: Array, used: Array, values: Array) -> int:
    """Write the entries of one group of `rows`, and return their number."""
    x, background, masks = inputs
    count = 0
    for word in range(masks.shape[1]):
        bits = _union(masks, rows, word)
        while bits:
            used[count] = 64 * word + _lowest(bits)
            bits &= bits - np.uint64(1)
            count += 1
    for entry in range(count):
        column = np.uint32(used[entry])  # unsigned, so that numba looks for no negative index
        for member in range(GROUP):
            values[entry, member] = x[np.uint64(rows[member]), column] - background
    for member in range(GROUP):
        values[count, member] = 1
    used[count] = x.shape[1]
    return count + 1


@cached
def _packed(inputs: KernelInputs, order: Array) -> tuple[Array, Array, Array]:
    """Return `starts`, `used` and `values` of the `RowGroups` for the rows in this `order`."""
    members = order.reshape(-1, GROUP)
    starts = np.empty(len(members) + 1, np.int64)
    starts[0] = 0
    for group, rows in enumerate(members):
        starts[group + 1] = starts[group] + 1
        for word in range(inputs.masks.shape[1]):
            starts[group + 1] += _ones(_union(inputs.masks, rows, word))
    used, values = np.empty(starts[-1], np.int32), np.empty((starts[-1], GROUP), np.float32)
    for group, rows in enumerate(members):
        gather(inputs, rows, used[starts[group] :], values[starts[group] :])
    return starts, used, values


@cached
def _sort_pool(masks: Array, rows: Array, union: Array, costs: Array) -> None:
    """Sort `rows` in place, with their `masks`, which are [words, rows] here.

    The next row is the one that best fits the inputs of the group so far, or of the last group if a
    new one begins. It should add few inputs, and it should use many, since small rows fit anywhere.
    """
    for place in range(len(rows)):
        left = costs[place:]
        left[:] = 0
        for word in range(len(union)):
            own, known = masks[word, place:], union[word]
            for other in range(len(left)):
                left[other] += 3 * _ones(own[other] & ~known) - _ones(own[other] & known)
        best = place
        for other in range(place, len(rows)):
            if costs[other] < costs[best]:
                best = other
        rows[place], rows[best] = rows[best], rows[place]
        for word in range(len(union)):
            masks[word, place], masks[word, best] = masks[word, best], masks[word, place]
            union[word] = masks[word, place] | (union[word] if place % GROUP else np.uint64(0))


def inputs_of(x: np.ndarray, background: float) -> KernelInputs:
    """Return the rows with a bit mask of the inputs that differ from the `background` value."""
    masks = np.zeros((len(x), -(-x.shape[1] // 64) * 8), np.uint8)
    for start in range(0, len(x), POOL):
        used = np.packbits(x[start : start + POOL] != np.float32(background), 1, "little")
        masks[start : start + POOL, : used.shape[1]] = used
    return KernelInputs(x, np.float32(background), masks.view("<u8"))


def alike_together(inputs: KernelInputs, labels: np.ndarray) -> np.ndarray:
    """Return an order of the rows in which neighbours use the same inputs."""
    order = np.argsort(labels, kind="stable")
    for rows in np.split(order, range(POOL, len(order), POOL)):
        masks = inputs.masks[rows].T.copy()
        _sort_pool(masks, rows, masks[:, 0].copy(), np.empty(len(rows), np.int64))
    return order


def grouped(inputs: KernelInputs, order: np.ndarray) -> RowGroups:
    order = np.pad(order, (0, -len(order) % TILE), "edge")
    return RowGroups(order, *_packed(inputs, order))
