import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import rel_entr
from scipy.stats import binom

from gibbscert.bounds import one_sided as module
from gibbscert.bounds.kl import confidence_term, kl_upper
from gibbscert.bounds.one_sided import log_moment, one_sided
from gibbscert.methods.annealed.pilot import shares_of


def test_a_known_value():
    assert one_sided(15 / 540, 540, 35, 0.05).value == pytest.approx(0.13975, abs=5e-6)


@given(st.integers(1, 300), st.floats(0.01, 0.99))
def test_the_moment_is_the_mean_of_the_one_sided_function(n, p):
    k = np.arange(int(n * p) + 1)
    divergence = rel_entr(k / n, p) + rel_entr(1 - k / n, 1 - p)
    mean = np.exp(binom.logpmf(k, n, p) + n * divergence).sum()
    assert log_moment(n, p) == pytest.approx(math.log(mean), abs=1e-9)


def test_maurers_constant_bounds_it_for_any_number_of_rows():
    assert all(log_moment(n, 1) <= math.log(2 * math.sqrt(n)) + 1e-12 for n in range(1, 400))


@given(st.integers(8, 3000), st.floats(0, 1), st.floats(0, 100), st.floats(0.001, 0.5))
def test_it_lies_between_the_error_and_the_two_sided_bound(n, share, nats, delta):
    error = round(share * n) / n
    value, confidence = one_sided(error, n, nats, delta)
    assert error <= value <= kl_upper(error, (nats + confidence_term(n, delta)) / n) + 1e-12
    assert confidence >= log_moment(n, value) - math.log(delta) - 1e-9


def worst_chance_of_failing(n, networks, delta):
    """Exactly, for the best of independent networks of one true error; each has C = log of their
    number. The chance peaks where that error is just above a bound."""
    bounds = np.array([one_sided(k / n, n, math.log(networks), delta).value for k in range(n)])
    errors = np.minimum(1, bounds + 1e-12)
    return max(
        1 - (1 - binom.pmf(np.arange(n), n, p)[bounds < p].sum()) ** networks for p in errors
    )


@pytest.mark.parametrize(("n", "networks"), [(1, 1), (3, 10), (40, 1), (40, 1000), (150, 20)])
def test_it_fails_with_a_chance_of_at_most_delta(n, networks, monkeypatch):
    assert 0.01 < worst_chance_of_failing(n, networks, 0.05) <= 0.05
    monkeypatch.setattr(module, "log_moment", lambda *_: -0.3)
    assert worst_chance_of_failing(n, networks, 0.05) > 0.05


FIGURES = st.floats(0, 2) | st.just(math.nan)


@given(st.lists(st.floats(0, 2), max_size=12), FIGURES, st.floats(-50, 1e6))
def test_shares_are_positive_and_sum_to_one_whatever_the_pilot_saw(values, per_nat, complexity):
    looks = {"beta": np.linspace(0.4, 8, len(values)), "value": np.array(values)}
    looks |= {"per_nat": np.full(len(values), per_nat), "complexity": np.full(12, complexity)}
    shares = shares_of(np.geomspace(0.5, 8, 6), looks)
    assert shares.min() > 0
    assert shares.sum() == pytest.approx(1, abs=1e-13)


def test_most_of_delta_goes_where_the_pilot_did_best():
    betas = np.geomspace(0.4, 16, 40)
    looks = {"beta": betas, "value": 0.1 + 0.02 * np.log(betas / 4) ** 2}
    looks |= {"per_nat": np.full(40, 1e-3), "complexity": np.full(40, 16.0)}
    assert shares_of(np.array([0.5, 1, 4, 16]), looks)[2] > 0.9
