"""Compute the two matrix products that do all of a pass's work, each on one group of rows.

A group's inputs are `x`, [inputs, GROUP]. Only those that `used` lists are multiplied, since the
others are 0 in all of the group's rows. The first layer's `x` is *packed*: it holds nothing but the
used inputs, in their order. Both products take a panel of columns at a time, and hold the group's
part of that panel in registers. Each sum runs in the order of its terms, whatever the width of a
panel. A weight on a skipped input is never read, so callers must check that weights are finite.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gibbscert.nn.compute.compiled.caching import inner
from gibbscert.nn.compute.compiled.vectors import (
    FLOATS,
    LANES,
    Array,
    cell,
    load,
    multiply_add,
    nonzero_lanes,
    repeated,
)

GROUP = 6  # rows
# Vectors in a panel. GROUP × PANEL of them, one row of the matrix and one input must fit the
# registers, of which AVX-512 has 32 and AVX2 has 16.
PANEL = 4 if LANES == 16 else 2
AHEAD = cgutils.intp_t(8192)  # bytes: the first layer's inputs stream in from the main memory


class _Panel:
    """This emits the loads and stores of `vectors` vectors, from the column that a call names."""

    def __init__(self, vectors: int, context: Any, builder: Any, kinds: Any, values: Any) -> None:
        """Keep by name the arguments of the call that is being compiled, given their types and
        values."""
        self.vectors, self.context, self.builder = vectors, context, builder
        names = "used", "x", "matrix", "rows"
        self.arrays = dict(zip(names, zip(kinds, values, strict=True), strict=False))
        self.column = values[-1]
        kind, used = self.arrays["used"]
        self.inputs = context.make_array(kind)(context, builder, used).nitems

    def _cell(self, name: str, *place: ir.Value | int) -> ir.Value:
        indices = [cgutils.intp_t(each) if isinstance(each, int) else each for each in place]
        return cell(self.context, self.builder, *self.arrays[name], *indices)

    def _addresses(self, name: str, row: ir.Value | int) -> list[ir.Value]:
        first = self.builder.bitcast(self._cell(name, row, self.column), FLOATS.as_pointer())
        return [self.builder.gep(first, [cgutils.intp_t(k)]) for k in range(self.vectors)]

    def load(self, name: str, row: ir.Value | int) -> list[ir.Value]:
        return [self.builder.load(address, align=4) for address in self._addresses(name, row)]

    def store(self, name: str, row: ir.Value | int, vectors: list[ir.Value]) -> None:
        for address, vector in zip(self._addresses(name, row), vectors, strict=True):
            self.builder.store(vector, address, align=4)

    def matrix_row(self, k: ir.Value) -> ir.Value:
        return self.builder.sext(self.builder.load(self._cell("used", k)), cgutils.intp_t)

    def prefetch(self, name: str, *place: ir.Value | int) -> None:
        """Prefetch what lies `AHEAD` of a cell.

        An address past the array's end does no harm.
        """
        byte = self.builder.bitcast(self._cell(name, *place), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(self.builder.module, kind, "llvm.prefetch.p0")
        to_read_data_soon = map(cgutils.int32_t, (0, 2, 1))
        self.builder.call(function, [self.builder.gep(byte, [AHEAD]), *to_read_data_soon])

    def input(self, k: ir.Value, row: int) -> ir.Value:
        return repeated(self.builder, self.builder.load(self._cell("x", k, row)))


def _emit_multiply(panel: _Panel, packed: bool) -> None:
    """Emit the forward product rows[r] = Σ_k x[k, r]·matrix[k], on one panel of columns."""
    builder = panel.builder
    sums = [
        [cgutils.alloca_once_value(builder, FLOATS(None)) for _ in range(panel.vectors)]
        for _ in range(GROUP)
    ]
    with cgutils.for_range(builder, panel.inputs) as loop:
        matrix_row = panel.matrix_row(loop.index)
        weights = panel.load("matrix", matrix_row)
        if packed:
            panel.prefetch("x", loop.index, 0)
        for row in range(GROUP):
            x = panel.input(loop.index if packed else matrix_row, row)
            for weight, total in zip(weights, sums[row], strict=True):
                builder.store(multiply_add(builder, x, weight, builder.load(total)), total)
    for row in range(GROUP):
        panel.store("rows", row, [builder.load(total) for total in sums[row]])


def _emit_accumulate(panel: _Panel, packed: bool) -> None:
    """Emit the gradient's sum matrix[k] += Σ_r x[k, r]·rows[r], on one panel of columns."""
    builder = panel.builder
    deltas = [panel.load("rows", row) for row in range(GROUP)]
    with cgutils.for_range(builder, panel.inputs) as loop:
        matrix_row = panel.matrix_row(loop.index)
        sums = panel.load("matrix", matrix_row)
        for row in range(GROUP):
            x = panel.input(loop.index if packed else matrix_row, row)
            pairs = zip(deltas[row], sums, strict=True)
            sums = [multiply_add(builder, x, delta, total) for delta, total in pairs]
        panel.store("matrix", matrix_row, sums)


def _over_all_columns(emit: Any, *, packed: bool) -> Any:
    """Return the compiled product that runs `emit`'s code on each panel of the matrix."""

    @intrinsic
    def on_panel(_: Any, vectors: Any, used: Any, x: Any, matrix: Any, rows: Any, at: Any) -> Any:
        """Run the product on the panel that starts at column `at` and is `vectors` wide."""

        def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
            for size in range(1, PANEL + 1):
                with builder.if_then(builder.icmp_signed("==", values[0], cgutils.intp_t(size))):
                    emit(_Panel(size, context, builder, signature.args[1:], values[1:]), packed)

        return types.void(types.intp, used, x, matrix, rows, types.intp), generate

    def product(used: Array, x: Array, matrix: Array, rows: Array) -> None:
        """Run the product on every column of the matrix, in the widest panels that fit."""
        column, left = 0, matrix.shape[1] // LANES
        while left:
            # A panel of one vector waits for its own sums, so five go as three and two.
            vectors = PANEL - 1 if left == PANEL + 1 else min(left, PANEL)
            on_panel(vectors, used, x, matrix, rows, column)
            column, left = column + vectors * LANES, left - vectors

    product.__qualname__ = f"{emit.__name__}_packed" if packed else emit.__name__
    return inner(product)


multiply = _over_all_columns(_emit_multiply, packed=False)  # rows[r] = Σ_k x[k, r]·matrix[k]
accumulate = _over_all_columns(_emit_accumulate, packed=False)  # matrix[k] += Σ_r x[k, r]·rows[r]
multiply_packed = _over_all_columns(_emit_multiply, packed=True)
accumulate_packed = _over_all_columns(_emit_accumulate, packed=True)


@inner
def used_inputs(rows: Array, inputs: int, room: Array) -> Array:
    """Return which of the first `inputs` columns are not 0 in all of a group's `rows`.

    ReLU leaves about a third of a hidden layer at 0 in a group of similar rows. The result is a
    view of `room`.
    """
    count = 0
    for column in range(0, inputs, LANES):
        lanes = 0
        for row in range(GROUP):
            lanes |= nonzero_lanes(load(rows, row, column))
        lanes &= (1 << min(LANES, inputs - column)) - 1
        for lane in range(LANES):
            room[np.uint64(count)] = column + lane  # the next one overwrites it unless it is used
            count += (lanes >> lane) & 1
    return room[:count]
