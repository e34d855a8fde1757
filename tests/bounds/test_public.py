import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays, mutually_broadcastable_shapes
from scipy import stats
from scipy.optimize import minimize_scalar

from gibbscert import GibbscertError, bounds
from gibbscert.bounds import betting, binomial, kl, one_sided


def test_closed_forms():
    assert bounds.kl_upper(0, 0.1) == pytest.approx(1 - math.exp(-0.1))
    assert bounds.kl_lower(1, 0.1) == pytest.approx(math.exp(-0.1))
    assert bounds.lambda_upper(0.1, 0.05, lam=1) == pytest.approx(0.3)
    assert bounds.lambda_upper(0.1, 0) == 0.1
    assert bounds.binomial_upper(3, 100, 0.05) == pytest.approx(stats.beta.ppf(0.95, 4, 97))
    assert bounds.one_sided_upper(0, 100, math.inf, 0.05) == bounds.kl_upper(0.2, math.inf) == 1


@pytest.mark.parametrize("seed", range(20))
def test_each_bound_lies_where_theory_puts_it(seed):
    generator = np.random.default_rng(seed)
    n, nats, delta = int(generator.integers(50, 5000)), generator.uniform(0, 9), 0.05
    errors = int(generator.integers(n // 4))
    risk, budget = errors / n, (nats + math.log(2 * n**0.5 / delta)) / n
    exact, share = bounds.binomial_upper(errors, n, delta * math.exp(-nats)), errors / n
    assert exact <= bounds.one_sided_upper(share, n, nats, delta) <= bounds.kl_upper(risk, budget)
    assert exact <= bounds.betting_upper(np.arange(n) < errors, nats, delta)
    best = minimize_scalar(lambda lam: (risk + budget / lam) / (1 - lam / 2), bounds=(1e-6, 1.999))
    assert bounds.kl_upper(risk, budget) <= bounds.lambda_upper(risk, budget)
    assert bounds.lambda_upper(risk, budget) == pytest.approx(min(1, best.fun), rel=1e-6)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("kl_upper", (5, 0.1), "risk must be a number between 0 and 1, not 5"),
        ("kl_lower", (0.1, math.nan), "budget"),
        ("lambda_upper", (0.1, -0.01), "budget"),
        ("lambda_upper", (0.1, 0.01, 2), "lam must be a number strictly between"),
        ("one_sided_upper", (0.123, 10, 0, 0.05), "a share of the 10 rows"),
        ("one_sided_upper", (0.1, 10, 0, 5), "delta"),
        ("binomial_upper", (0.1, 10, 0.05), "errors must be a whole number"),
        ("binomial_upper", (11, 10, 0.05), "errors"),
        ("betting_upper", ([0.1, 2], 0, 0.05), "losses"),
        ("betting_upper", ([[0.1], [0.2]], 0, 0.05), "losses"),
        ("betting_upper", ("abc", 0, 0.05), "losses"),
        ("betting_upper", ([], 0, 0.05), "losses"),
        ("betting_upper", ([0.1, 0.2, None], 0, 0.05), r"losses\[2\] must"),
        ("kl_upper", ([0.1, 5], 0.1), r"risk\[1\] must be a number between 0 and 1, not 5\."),
        ("kl_upper", (0.1, np.array([[0.1], [math.nan]])), r"budget\[1, 0\] .* not nan"),
        ("kl_upper", ([0.1, 0.2], [1, 2, 3]), r"risk \(2,\), budget \(3,\)"),
        ("kl_upper", ([[0.1], [0.1, 0.2]], 1), r"risk\[0\]"),
        ("kl_upper", (np.ma.array([0.1, 0.2], mask=[0, 1]), 1), "masked"),
        ("kl_upper", (pd.Series([0.1, None], dtype="Float64"), 1), r"risk\[1\]"),
        ("binomial_upper", ([3, 11], [20, 10], 0.05), r"errors\[1\] .* between 0 and 10"),
        ("one_sided_upper", ([0.1, 0.123], 10, 0, 0.05), r"error\[1\] must be a share"),
    ],
)
def test_what_a_theorem_does_not_cover_is_refused(name, arguments, message):
    with pytest.raises(GibbscertError, match=message):
        getattr(bounds, name)(*arguments)


SHARE, NATS, DELTA = st.floats(0, 1), st.floats(0, 50), st.floats(1e-9, 0.999)
TENTHS, ROWS = st.integers(0, 10).map(lambda k: k / 10), st.sampled_from([10, 50, 1000])
LOSSES = np.linspace(0, 0.4, 9)
# Each public function, its arguments, and the function on floats that certificates use.
CASES = {
    "kl_upper": (bounds.kl_upper, [SHARE, NATS], kl.kl_upper),
    "kl_lower": (bounds.kl_lower, [SHARE, NATS], kl.kl_lower),
    "lambda": (bounds.lambda_upper, [SHARE, SHARE, st.floats(0.01, 1.99)], kl.lambda_bound),
    "best_lambda": (bounds.lambda_upper, [SHARE, SHARE], bounds.lambda_upper),
    "one_sided": (
        bounds.one_sided_upper,
        [TENTHS, ROWS, NATS, DELTA],
        lambda error, n, *rest: one_sided.one_sided(error, int(n), *rest).value,
    ),
    "binomial": (
        bounds.binomial_upper,
        [st.integers(0, 10), ROWS, DELTA],
        lambda errors, n, delta: binomial.binomial_upper(int(errors), int(n), delta),
    ),
    "betting": (
        lambda *arguments: bounds.betting_upper(LOSSES, *arguments),
        [NATS, DELTA],
        lambda nats, delta: betting.betting_upper(LOSSES, nats - math.log(delta)),
    ),
}


@pytest.mark.parametrize("case", CASES)
@settings(max_examples=20, deadline=None)
@given(st.data())
def test_arrays_give_what_each_scalar_call_gives(case, data):
    public, elements, inner = CASES[case]
    shapes = data.draw(
        mutually_broadcastable_shapes(num_shapes=len(elements), max_dims=2, max_side=3)
    )
    drawn = [
        data.draw(arrays(float, shape, elements=each))
        for shape, each in zip(shapes.input_shapes, elements, strict=True)
    ]
    found = public(*drawn)
    assert np.shape(found) == shapes.result_shape
    assert np.array_equal(found, public(*(each.tolist() for each in drawn)))
    for value, scalars in zip(np.ravel(found), np.broadcast(*drawn), strict=True):
        assert type(alone := public(*scalars)) is float
        assert value == alone == inner(*map(float, scalars))


def test_a_series_goes_by_position():
    found = bounds.binomial_upper(pd.Series([1, 5], index=[1, 0]), pd.Series([10, 20]), 0.05)
    assert found.tolist() == [bounds.binomial_upper(*each, 0.05) for each in [(1, 10), (5, 20)]]


def test_the_losses_of_several_networks_need_their_axis():
    losses = np.random.default_rng(0).random((40, 3))
    each = [bounds.betting_upper(losses[:, k], k, 0.05) for k in range(3)]
    assert bounds.betting_upper(losses, range(3), 0.05, axis=0).tolist() == each
    assert bounds.betting_upper(losses.T, range(3), 0.05, axis=-1).tolist() == each
    with pytest.raises(GibbscertError, match="axis must"):
        bounds.betting_upper(losses, 0, 0.05, axis=2)


def test_they_import_no_torch():
    script = "import gibbscert, sys; gibbscert.bounds.kl_upper(0, 1); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
