"""Order statistics, tests in order, betting and the monitor's evidence: worked values, and exact
chances of failing."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, binom

from gibbscert.bounds import watching
from gibbscert.bounds.betting import betting_upper
from gibbscert.bounds.binomial import fewest_rows, lower_tail, most_errors
from gibbscert.bounds.thresholds import last_passing, lowest_passing, planned


@pytest.mark.parametrize(
    ("rate", "delta", "expected"),
    [
        (0.1, 0.05, {28: None, 29: 0, 100: 4, 1000: 84}),
        (0.05, 0.05, {0: None, 58: None, 59: 0, 200: 4}),
        (0.1, 0.005, {50: None, 51: 0, 100: 2}),
    ],
)
def test_the_most_errors_that_show_a_rate(rate, delta, expected):
    assert {rows: most_errors(rows, rate, delta) for rows in expected} == expected
    assert expected[fewest_rows(rate, delta)] == 0


@given(st.integers(30, 3000), st.floats(0.1, 0.5))
def test_an_order_statistic_fails_with_at_most_delta_and_the_next_with_more(rows, missed):
    """Of uniform scores, the k-th smallest misses a share with the law Beta(k, m + 1 - k)."""
    k = round(lowest_passing(np.arange(1.0, rows + 1)[::-1], missed, 0.05))
    assert beta.sf(missed, k, rows + 1 - k) <= 0.05 < beta.sf(missed, k + 1, rows - k)


def test_scores_that_are_no_numbers_give_no_threshold():
    assert lowest_passing(np.array([-np.inf] * 5 + [1.0] * 95), 0.1, 0.05) is None
    assert lowest_passing(np.array([-np.inf] * 4 + [1.0] * 96), 0.1, 0.05) == 1


def test_a_fixed_sequence_stops_at_its_first_failure():
    errors, rows = np.array([1, 4, 10, 12]), np.array([100, 200, 300, 400])
    assert lower_tail(errors, rows, 0.05) == pytest.approx(
        [0.0371, 0.0264, 0.1123, 0.0355], abs=5e-5
    )
    assert last_passing(errors, rows, 0.05, 0.05) == 1
    assert last_passing(errors[2:], rows[2:], 0.05, 0.05) is None
    assert last_passing(np.zeros(2), np.zeros(2), 0.05, 0.05) is None


@given(st.integers(0, 10**6), st.integers(1, 300))
def test_a_plan_is_strictest_first(seed, rows):
    generator = np.random.default_rng(seed)
    scores = generator.random(rows).round(generator.integers(1, 4))
    plan = planned(scores, generator.random(rows) > scores, 1000, 0.2, 0.05)
    assert len(plan) and np.isfinite(plan).all() and (np.diff(plan) < 0).all()


def test_the_betting_bound_has_its_worked_values():
    small, nats = [0, 0.02, 0.05, 0.13], math.log(20)
    assert betting_upper(small * 50, nats) == pytest.approx(0.069097, abs=1e-6)
    assert betting_upper(small * 500, 100 + nats) == pytest.approx(0.099958, abs=1e-6)
    assert betting_upper([1] * 10 + [0] * 190, nats) == pytest.approx(0.113135, abs=1e-6)
    assert betting_upper([0, 0, 0.1, 0.3] * 25, nats) == pytest.approx(0.141845, abs=1e-6)
    assert betting_upper([], nats) == betting_upper([1, 1], nats) == 1
    with pytest.raises(ValueError, match="between 0 and 1"):
        betting_upper([0.5, math.nan], nats)


@pytest.mark.parametrize("values", [(0, 1), (0.1, 0.4)])
def test_the_betting_bound_holds_by_enumeration_and_would_not_with_too_few_nats(values):
    def chance(p, nats):
        limits = [betting_upper([values[1]] * k + [values[0]] * (40 - k), nats) for k in range(41)]
        return binom.pmf(range(41), 40, p) @ (np.array(limits) < values[0] + p * np.ptp(values))

    assert max(chance(p, math.log(20)) for p in (0.05, 0.2, 0.5, 0.9)) <= 0.05
    assert chance(0.5, -math.log(2)) > 0.05


def test_the_monitors_evidence_has_its_worked_values_in_any_batches():
    losses, expected = np.array([1.0, 0, 1, 1, 1]), [1.4496, 1.2330, 2.4787, 7.8002, 33.1757]
    for cut in range(6):
        first, early = watching.after(watching.Wealth(), losses[:cut], 0.1)
        _, late = watching.after(first, losses[cut:], 0.1)
        assert np.exp([*early, *late]) == pytest.approx(expected, abs=1e-4)


def test_the_evidence_has_the_mean_one_at_the_bound():
    mean = sum(
        0.3 ** sum(each)
        * 0.7 ** (6 - sum(each))
        * np.exp(watching.after(watching.Wealth(), np.array(each, float), 0.3)[1])
        for each in itertools.product((0, 1), repeat=6)
    )
    assert mean == pytest.approx(np.ones(6))
