"""Define a numba type for one SIMD register of float32 numbers, with its arithmetic.

It is LLVM's own vector type, so one source serves AVX-512, AVX2 and NEON. A number that meets a
vector is repeated in every lane. Every operation passes a NaN on.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from gibbscert.nn.compute.compiled.caching import PROCESSOR, inlined

LANES = 16 if "+avx512f" in PROCESSOR[2].split(",") else 8
FLOATS, INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
Vector: TypeAlias = Any  # in annotations: numba infers the types
Array: TypeAlias = Any

_ROUNDER = 1.5 * 2**23  # a float32 this large has no bits left for a fraction
_LOG_2 = math.log(2)
_LOG_2_HEAD = 355 / 512  # short enough that its product with an exponent is exact


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"gibbscert.float32x{LANES}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, FLOATS)


_VECTOR = _VectorType()


def repeated(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    """Emit a vector with one float32 in every lane."""
    first = builder.insert_element(FLOATS(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, INTEGERS(None))


def multiply_add(builder: ir.IRBuilder, *operands: ir.Value) -> ir.Value:
    """Emit a·b + c, as one instruction where the processor has it."""
    kind, name = ir.FunctionType(FLOATS, [FLOATS] * 3), f"llvm.fmuladd.v{LANES}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


def cell(context: Any, builder: ir.IRBuilder, kind: Any, array: Any, *place: ir.Value) -> ir.Value:
    """Emit the address of array[place], without a check of its bounds."""
    array = context.make_array(kind)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, kind, array, place)


def _emitter(emit: Callable[..., ir.Value]) -> Callable[..., ir.Value]:
    """Return the code generator that applies `emit` to vectors, or to numbers made vectors."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        """Emit the operation, after repeating each plain number in all lanes of a vector."""

        def widened(value: ir.Value, kind: Any) -> ir.Value:
            if kind == _VECTOR:
                return value
            return repeated(builder, context.cast(builder, value, kind, types.float32))

        return emit(builder, *map(widened, values, signature.args))

    return generate


def _define_operator(symbol: Callable[..., Any], emit: Callable[..., ir.Value]) -> None:
    operation = intrinsic(lambda _, a, b: (_VECTOR(a, b), _emitter(emit)))
    implementation = lambda a, b: operation(a, b)  # noqa: E731
    overload(symbol, inline="always")(lambda a, b: implementation if _VECTOR in (a, b) else None)


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Return matrix[row, column : column + LANES]."""

    def generate(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> ir.Value:
        address = cell(context, builder, matrix, *values)
        return builder.load(builder.bitcast(address, FLOATS.as_pointer()), align=4)

    return _VECTOR(matrix, types.intp, types.intp), generate


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """Set matrix[row, column : column + LANES]."""

    def generate(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> None:
        address = cell(context, builder, matrix, *values[:3])
        builder.store(values[3], builder.bitcast(address, FLOATS.as_pointer()), align=4)

    return types.void(matrix, types.intp, types.intp, _VECTOR), generate


@intrinsic
def full(_: Any, number: Any) -> Any:
    """Return a vector with `number` in every lane."""
    return _VECTOR(number), _emitter(lambda _, vector: vector)


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` where a < b. Elsewhere, and where either is NaN, return `otherwise`."""

    def emit(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, *choices: ir.Value) -> ir.Value:
        return builder.select(builder.fcmp_ordered("<", a, b), *choices)

    return _VECTOR(a, b, then, otherwise), _emitter(emit)


@intrinsic
def nonzero_lanes(_: Any, x: Any) -> Any:
    """Return a whole number with a bit for each lane, which is set unless the lane is 0."""

    def emit(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        bits = builder.bitcast(builder.fcmp_unordered("!=", x, FLOATS(None)), ir.IntType(LANES))
        return builder.zext(bits, cgutils.intp_t)

    return types.intp(x), _emitter(emit)


@intrinsic
def _shifted_into_exponent(_: Any, x: Any) -> Any:
    """Return the float whose exponent is made of the lowest bits of x."""

    def emit(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        return builder.bitcast(builder.shl(builder.bitcast(x, INTEGERS), INTEGERS(23)), FLOATS)

    return _VECTOR(x), _emitter(emit)


@intrinsic
def _biased_exponent(_: Any, x: Any) -> Any:
    """Return floor(log₂ x) + 127 for a positive x."""

    def emit(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        return builder.sitofp(builder.lshr(builder.bitcast(x, INTEGERS), INTEGERS(23)), FLOATS)

    return _VECTOR(x), _emitter(emit)


@inlined
def _power_of_two(whole: Vector) -> Vector:
    return _shifted_into_exponent(whole + (_ROUNDER + 127))


@inlined
def clip(x: Vector, low: float, high: float) -> Vector:
    return if_less(high, x, high, if_less(x, low, low, x))


@inlined
def exp(x: Vector) -> Vector:
    """Return 2ⁿ·exp(x - n·log 2) by Taylor's series, with x held within float32's range."""
    x = clip(x, -87.0, 87.0)
    whole = (x * (1 / _LOG_2) + _ROUNDER) - _ROUNDER
    rest = x - whole * _LOG_2_HEAD - whole * (_LOG_2 - _LOG_2_HEAD)
    series = full(1.0)
    for order in range(7, 0, -1):
        series = series * (rest * (1 / order)) + 1.0
    return series * _power_of_two(whole)


@inlined
def log(x: Vector) -> Vector:
    """Return n·log 2 + log(x/2ⁿ) for a positive x, by the series of 2·artanh."""
    whole = _biased_exponent(x * math.sqrt(2)) - 127.0
    near_one = x * _power_of_two(0.0 - whole)
    ratio = (near_one - 1.0) / (near_one + 1.0)
    series = full(0.0)
    for order in range(9, 0, -2):
        series = series * (ratio * ratio) + 2 / order
    return series * ratio + whole * _LOG_2
