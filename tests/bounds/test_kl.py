import math
from decimal import Decimal, getcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from gibbscert.base.errors import GibbscertError
from gibbscert.bounds.intervals import Estimate, cantelli_margin
from gibbscert.bounds.kl import best_lambda, confidence_term, kl, kl_lower, kl_upper, lambda_bound

risks = st.floats(0, 1)
budgets = st.floats(1e-9, 5)


def exact_kl(q, p):
    getcontext().prec = 60
    q, p = Decimal(q), Decimal(p)
    return sum(a * (a / b).ln() for a, b in ((q, p), (1 - q, 1 - p)) if a)


@given(risks, budgets)
def test_inverses_round_outwards_and_are_tight(q, budget):
    low, high = kl_lower(q, budget), kl_upper(q, budget)
    assert low <= q <= high
    assert high == 1 or exact_kl(q, high) >= Decimal(budget)
    assert low == 0 or exact_kl(q, low) >= Decimal(budget)
    assert kl(q, max(q, high - 1e-9)) <= budget


def test_inverse_at_the_ends():
    assert kl_upper(0, 0.1) == pytest.approx(1 - math.exp(-0.1))
    assert kl_upper(1, 0.1) == 1
    assert kl_upper(0.999999, 0.1) > 0.999999


@pytest.mark.parametrize(("q", "budget"), [(math.nan, 1), (0.1, math.nan), (0.1, -1), (1.1, 1)])
def test_nonsense_gives_no_bound(q, budget):
    with pytest.raises(ValueError, match="cannot be inverted"):
        kl_upper(q, budget)


@given(risks, budgets, st.floats(0.01, 1.99))
def test_lambda_bound_relaxes_the_kl_bound(q, budget, lam):
    best = lambda_bound(q, budget, best_lambda(q, budget))
    assert kl_upper(q, budget) - 1e-12 <= best <= lambda_bound(q, budget, lam) + 1e-12


@pytest.mark.parametrize("n", [8, 9, 50, 400])
def test_maurers_constant_by_enumeration(n):
    moment = sum(binom.pmf(k, n, k / n) for k in range(n + 1))
    assert math.log(moment / 0.05) <= confidence_term(n, 0.05)


def test_too_few_rows():
    with pytest.raises(GibbscertError, match="at least 8"):
        confidence_term(7, 0.05)


@pytest.mark.parametrize("p", [0.02, 0.3, 0.9])
def test_monte_carlo_limits_cover_by_enumeration(p):
    m, estimates = 60, [Estimate(0, 0, k / 60, 60) for k in range(61)]
    assert sum(binom.pmf(k, m, p) for k, e in enumerate(estimates) if e.upper(0.05) < p) <= 0.05
    assert sum(binom.pmf(k, m, p) for k, e in enumerate(estimates) if e.lower(0.05) > p) <= 0.05


def test_cantelli_covers_the_worst_two_point_distribution():
    alpha = 0.02  # an estimate that is 1 too low with probability α
    assert 1 - alpha < cantelli_margin(math.sqrt(alpha * (1 - alpha)), alpha) < 1.02 * (1 - alpha)
