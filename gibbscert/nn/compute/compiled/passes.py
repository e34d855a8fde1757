"""Compute a perceptron's logits, loss and gradient in one pass over the rows.

A tile of rows goes through all layers and back while it is in the cache. Rows that have no gradient
are left out on the way back.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gibbscert.nn.compute.compiled.activations import activate, times_derivative
from gibbscert.nn.compute.compiled.caching import cached, inner
from gibbscert.nn.compute.compiled.groups import TILE, KernelInputs, RowGroups, gather
from gibbscert.nn.compute.compiled.losses import PULL, KernelLoss, tile_loss
from gibbscert.nn.compute.compiled.products import (
    GROUP,
    accumulate,
    accumulate_packed,
    multiply,
    multiply_packed,
    used_inputs,
)
from gibbscert.nn.compute.compiled.vectors import LANES, Array, load, store

# What `KernelLayers.table` has for each layer. The last three are a matrix's start, rows, columns.
INPUTS, OUTPUTS, MATRIX, TRANSPOSE, BEFORE, AFTER = 0, 1, 2, 5, 8, 11
GATHERING = 100  # putting rows into a new group costs as much as so many columns of the first layer

Span = tuple[int, int, int]  # the start, stop and step of a range of tiles' first rows


class KernelLayers(NamedTuple):
    """This holds several chains as one wide network, whose later matrices are block-diagonal."""

    table: np.ndarray
    weights: np.ndarray  # each layer's MATRIX, [inputs + 1, outputs], and later ones' TRANSPOSE
    chains: int
    activation: int
    ramp: np.ndarray  # the ramp's half-width in each hidden layer


class Workspace(NamedTuple):
    """This is the scratch memory of one thread."""

    tile: np.ndarray  # each layer's values BEFORE and AFTER the activation, then its deltas
    table: np.ndarray  # for `tile_loss`
    units: np.ndarray  # the hidden units or outputs that a group uses
    pulling: np.ndarray  # the rows of the tile that have a gradient
    used: np.ndarray  # with `values`, the entries of a group of those
    values: np.ndarray


@intrinsic
def _borrowed(_: Any, arrays: Any) -> Any:
    """Return nested tuples of arrays without their reference counts, which Python's caller holds.
    Counting each view of a group's rows would take a tenth of the time."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        """Emit the code that copies the argument without its arrays' reference counts."""

        def borrow(kind: Any, value: Any) -> Any:
            """Return an array, or each array in a tuple, with a null pointer to its count."""
            if isinstance(kind, types.Array):
                array = context.make_array(kind)(context, builder, value)
                array.meminfo = array.meminfo.type(None)
                return array._getvalue()
            if isinstance(kind, types.BaseTuple):
                members = map(borrow, kind.types, cgutils.unpack_tuple(builder, value))
                return context.make_tuple(builder, kind, list(members))
            return value

        return borrow(arrays, values[0])

    return arrays(arrays), generate


@inner
def _part(memory: Array, table: Array, layer: int, which: int) -> Array:
    """Return, as a view of `memory`, the layer's matrix that `which` names, such as BEFORE."""
    start, rows, columns = table[layer, which], table[layer, which + 1], table[layer, which + 2]
    return memory[start : start + rows * columns].reshape(rows, columns)


@inner
def _forward(groups: RowGroups, first_row: int, layers: KernelLayers, work: Workspace) -> Array:
    """Return the tile's logits, [TILE, chains·outputs and padding]."""
    table = layers.table
    below = before = _part(work.tile, table, 0, BEFORE)
    for layer in range(len(table)):
        matrix = _part(layers.weights, table, layer, MATRIX)
        before, after = (
            _part(work.tile, table, layer, BEFORE),
            _part(work.tile, table, layer, AFTER),
        )
        for row in range(0, TILE, GROUP):
            rows = slice(row, row + GROUP)
            if layer:
                used = used_inputs(below[rows], len(matrix), work.units)
                multiply(used, below[rows].T, matrix, before[rows])
            else:
                group = (first_row + row) // GROUP
                entries = slice(groups.starts[group], groups.starts[group + 1])
                multiply_packed(groups.used[entries], groups.values[entries], matrix, before[rows])
            if layer < len(table) - 1:
                activate(layers.activation, before[rows], after[rows])
                for member in range(row, row + GROUP):
                    after[member, table[layer, OUTPUTS]] = 1  # the next layer's bias
        below = after
    return before


@inner
def _differentiate(
    logits: Array,
    loss: KernelLoss,
    first_row: int,
    layers: KernelLayers,
    work: Workspace,
    totals: Array,
) -> int:
    """Add each chain's loss to `totals`, and write the last layer's deltas. List the rows that have
    a gradient in `work.pulling`, and return their number."""
    table, pulling, outputs = work.table, work.pulling, len(work.table) - 2
    deltas = _part(work.tile, layers.table, len(layers.table) - 1, AFTER)
    pulling[:] = 0
    for chain in range(layers.chains):
        for output in range(outputs):
            for row in range(TILE):
                table[output, row] = logits[row, chain * outputs + output]
        totals[chain] += tile_loss(loss, first_row, table)
        for output in range(outputs):
            for row in range(TILE):
                deltas[row, chain * outputs + output] = table[output, row]
        for row in range(TILE):
            pulling[row] |= table[PULL, row] != 0
    count = 0
    for row in range(TILE):
        pulls, pulling[count] = pulling[row], row
        count += pulls
    return count


@inner
def _move_to_front(layers: KernelLayers, work: Workspace, count: int) -> int:
    """Move the rows that have a gradient to the front of the tile, and fill their last group with
    rows whose deltas are 0. Return the number of both."""
    filled, last = count + -count % GROUP, len(layers.table) - 1
    for layer in range(last + 1):
        for which in (BEFORE, AFTER):
            part = _part(work.tile, layers.table, layer, which)
            for place in range(count):
                for column in range(0, part.shape[1], LANES):
                    store(part, place, column, load(part, work.pulling[place], column))
    _part(work.tile, layers.table, last, AFTER)[count:filled] = 0
    work.pulling[count:filled] = work.pulling[count - 1]
    return filled


@inner
def _back_to_first_layer(
    layers: KernelLayers, work: Workspace, count: int, gradient: Array
) -> Array:
    """Add the later layers' gradients on the first `count` rows, and return the first's deltas."""
    table = layers.table
    deltas = _part(work.tile, table, len(table) - 1, AFTER)
    for layer in range(len(table) - 1, 0, -1):
        sums, transpose = (
            _part(gradient, table, layer, MATRIX),
            _part(layers.weights, table, layer, TRANSPOSE),
        )
        before, below = (
            _part(work.tile, table, layer - 1, BEFORE),
            _part(work.tile, table, layer - 1, AFTER),
        )
        for row in range(0, count, GROUP):
            rows = slice(row, row + GROUP)
            used = used_inputs(below[rows], len(sums), work.units)
            accumulate(used, below[rows].T, sums, deltas[rows])
        for row in range(0, count, GROUP):
            rows = slice(row, row + GROUP)
            used = used_inputs(deltas[rows], len(transpose), work.units)
            multiply(used, deltas[rows].T, transpose, below[rows])
            times_derivative(layers.activation, layers.ramp[layer - 1], before[rows], below[rows])
        deltas = below
    return deltas


@cached
def add_gradient(
    inputs: KernelInputs,
    groups: RowGroups,
    span: Span,
    layers: KernelLayers,
    loss: KernelLoss,
    work: Workspace,
    totals: Array,
    gradient: Array,
) -> None:
    """Add the losses of the rows in `span` to `totals`, and their gradient to `gradient`, which has
    the layout of `layers.weights`."""
    inputs, groups, layers, work, gradient = _borrowed((inputs, groups, layers, work, gradient))
    sums = _part(gradient, layers.table, 0, MATRIX)
    entries_a_group = len(groups.used) / (len(groups.starts) - 1)
    products = entries_a_group * sums.shape[1] + len(layers.weights) - sums.size  # for a row
    most_regrouped = TILE * products / (products + GATHERING * entries_a_group)
    for first_row in range(span[0], span[1], span[2]):
        logits = _forward(groups, first_row, layers, work)
        count = _differentiate(logits, loss, first_row, layers, work, totals)
        regrouped = count <= most_regrouped
        if not count:
            continue
        count = _move_to_front(layers, work, count) if regrouped else TILE
        deltas = _back_to_first_layer(layers, work, count, gradient)
        for row in range(0, count, GROUP):
            if regrouped:
                members = work.pulling[row : row + GROUP]
                for member in range(GROUP):
                    members[member] = groups.order[first_row + members[member]]
                size = gather(inputs, members, work.used, work.values)
                used, values = work.used[:size], work.values[:size]
            else:
                group = (first_row + row) // GROUP
                entries = slice(groups.starts[group], groups.starts[group + 1])
                used, values = groups.used[entries], groups.values[entries]
            accumulate_packed(used, values, sums, deltas[row : row + GROUP])


@cached
def write_logits(
    groups: RowGroups, span: Span, layers: KernelLayers, work: Workspace, out: Array
) -> None:
    """Write the logits of the rows in `span` to `out`, [chains·outputs, rows as given]."""
    groups, layers, work = _borrowed((groups, layers, work))
    for first_row in range(span[0], span[1], span[2]):
        logits = _forward(groups, first_row, layers, work)
        for output in range(len(out)):
            for row in range(TILE):
                out[output, groups.order[first_row + row]] = logits[row, output]
