"""The test-set bound, against exact enumeration."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from gibbscert.auditing.assessment import Budget, assess
from gibbscert.auditing.sample import Sample
from gibbscert.bounds.binomial import binomial_upper, most_errors
from gibbscert.config.guarantees import Asked
from gibbscert.measures.outputs import Outputs


def test_closed_forms():
    assert binomial_upper(0, 100, 0.05) == pytest.approx(1 - 0.05 ** (1 / 100))
    assert binomial_upper(99, 100, 0.05) == pytest.approx(0.95 ** (1 / 100))
    assert binomial_upper(8, 270, 0.05) == pytest.approx(0.0528, abs=5e-5)
    assert binomial_upper(7, 7, 0.05) == binomial_upper(0, 0, 0.05) == 1


@pytest.mark.parametrize(("errors", "rows"), [(999, 35233), (999, 2_000_000), (3, 10)])
def test_against_the_sum_of_the_terms(errors, rows):
    p = binomial_upper(errors, rows, 0.025)
    logs = (
        math.log(math.comb(rows, k)) + k * math.log(p) + (rows - k) * math.log1p(-p)
        for k in range(errors + 1)
    )
    assert 0.025 - 1e-7 < math.fsum(map(math.exp, logs)) <= 0.025


@given(st.integers(1, 10**7), st.floats(0, 1), st.floats(1e-12, 0.9))
def test_it_is_the_exact_limit_rounded_up(rows, share, delta):
    errors = int(share * (rows - 1))
    bound = binomial_upper(errors, rows, delta)
    assert binom.cdf(errors, rows, bound) <= delta <= binom.cdf(errors, rows, bound - 1e-10)


def worst_chance_of_failing(rows, delta_of_each):
    """Each class's true error lies just above a possible bound, where failing is likeliest."""
    holds = 1.0
    for count in rows:
        bounds = np.array([binomial_upper(k, count, delta_of_each) for k in range(count)])
        holds *= 1 - binom.cdf(range(count), count, bounds + 1e-11).max()
    return 1 - holds


def class_bounds(y, wrong, classes, delta):
    """And last the balanced error's."""
    sample = Sample(Outputs(y, np.where(wrong, -1, y)), list(map(str, range(classes))))
    _, *statements = assess(sample, Asked(), Budget(delta))["statements"]
    return [(each["count"], each["sum"], each["value"]) for each in statements]


def test_the_classes_hold_at_once_and_would_not_at_a_whole_delta_each():
    rows = 98, 2, 30
    y = np.repeat(range(3), rows)
    for errors in itertools.product((0, 1, 2), repeat=3):
        wrong = np.concatenate([np.arange(n) < k for n, k in zip(rows, errors, strict=True)])
        expected = [
            (n, k, binomial_upper(k, n, 0.06 / 3)) for n, k in zip(rows, errors, strict=True)
        ]
        assert class_bounds(y, wrong, 3, 0.06)[:-1] == expected
    assert 0.058 < worst_chance_of_failing(rows, 0.06 / 3) <= 0.06
    assert worst_chance_of_failing(rows, 0.06) > 0.16


def test_a_class_without_rows_has_the_bound_one():
    bounds = class_bounds(np.zeros(50, int), np.zeros(50, bool), 2, 0.05)
    assert bounds[1] == (0, 0, 1)
    assert bounds[2][2] == pytest.approx((2 - 0.025 ** (1 / 50)) / 2)


@pytest.mark.parametrize("delta", [1e-199, 1e-260, 1e-300])
def test_the_bound_holds_where_scipys_tail_underflows(delta):
    def log_tail(p):
        return np.logaddexp.reduce(binom.logpmf(range(31), 35_233, p))

    bound = binomial_upper(30, 35_233, delta)
    assert log_tail(bound) <= np.log(delta) < log_tail(0.98 * bound)
    assert most_errors(35_233, 0.98 * bound, delta) < 30
