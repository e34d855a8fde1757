"""Apply the activations and their derivatives to SIMD vectors."""

import math

from gibbscert.nn.compute.compiled.caching import inlined, inner
from gibbscert.nn.compute.compiled.vectors import (
    LANES,
    Array,
    Vector,
    clip,
    exp,
    full,
    if_less,
    load,
    store,
)

RELU, TANH, SIGMOID, GELU, SILU = range(5)
# Abramowitz and Stegun 7.1.26: erfc(x) within 1.5·10⁻⁷, as a polynomial in 1/(1 + scale·x).
_ERFC_SCALE = 0.3275911
_ERFC_TERMS = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)


@inner
def _smooth(kind: int, a: Vector) -> tuple[Vector, Vector]:
    """Return the value and the derivative of any activation but ReLU."""
    if kind == GELU:
        bell = exp(a * a * -0.5)
        t = 1.0 / (if_less(a, 0.0, 0.0 - a, a) * (_ERFC_SCALE / math.sqrt(2)) + 1.0)
        series = full(0.0)
        for term in _ERFC_TERMS:
            series = (series + term) * t
        tail = series * bell * 0.5
        below = if_less(a, 0.0, tail, 1.0 - tail)
        return a * below, below + a * bell * (1 / math.sqrt(2 * math.pi))
    sigmoid = 1.0 / (exp(a * (-2.0 if kind == TANH else -1.0)) + 1.0)
    slope = sigmoid * (1.0 - sigmoid)
    if kind == TANH:
        return sigmoid * 2.0 - 1.0, slope * 4.0
    if kind == SILU:
        return a * sigmoid, sigmoid + a * slope
    return sigmoid, slope


@inlined
def activate(kind: int, before: Array, after: Array) -> None:
    """Apply the activation `kind` to the matrix `before`, and write the result to `after`."""
    for row in range(len(before)):
        for column in range(0, before.shape[1], LANES):
            a = load(before, row, column)
            value = if_less(a, 0.0, 0.0, a) if kind == RELU else _smooth(kind, a)[0]
            store(after, row, column, value)


@inlined
def times_derivative(kind: int, ramp: float, before: Array, deltas: Array) -> None:
    """Multiply `deltas` by the derivative at `before`. If `ramp` is not 0, ReLU's derivative rises
    from 0 to 1 over that half-width, as `Gates` describes."""
    for row in range(len(before)):
        for column in range(0, before.shape[1], LANES):
            a = load(before, row, column)
            if kind != RELU:
                derivative = _smooth(kind, a)[1]
            elif ramp:
                derivative = clip(a * (0.5 / ramp) + 0.5, 0.0, 1.0)
            else:
                derivative = if_less(0.0, a, 1.0, 0.0)
            store(deltas, row, column, load(deltas, row, column) * derivative)
