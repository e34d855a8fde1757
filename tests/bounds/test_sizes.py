"""The rows that each bound needs, against enumeration."""

import numpy as np
import pytest
from scipy.stats import binom

from gibbscert.bounds import sizes
from gibbscert.bounds.betting import betting_upper
from gibbscert.bounds.kl import kl_upper


def chances(rows, mean, limit, delta):
    """Return the chance of a pass at each number of rows."""
    most = binom.ppf(delta, rows, limit)
    most -= binom.cdf(most, rows, limit) > delta
    return binom.cdf(most, rows, mean)


def test_the_worked_figures():
    assert sizes.binomial_rows(0.05, 0.08, 0.05) == (432, 475)
    assert sizes.binomial_rows(0, 0.05, 0.05) == (59, 59)


@pytest.mark.parametrize(("delta", "power"), [(0.05, 0.8), (0.001, 0.97), (0.3, 0.45)])
@pytest.mark.parametrize(
    ("mean", "limit"), [(0.001, 0.02), (0.05, 0.08), (0.2, 0.27), (0.3, 0.9), (0.9, 0.96)]
)
def test_a_rate_gets_the_first_number_with_the_power_and_the_last_dip(mean, limit, delta, power):
    least, steady = sizes.binomial_rows(mean, limit, delta, power)
    rows = np.arange(1, 2 * steady + 50)
    enough = chances(rows, mean, limit, delta) >= power
    assert (least, steady) == (rows[enough][0], rows[~enough].max(initial=0) + 1)


def most_passing(passes, rows):
    return int(np.searchsorted([not passes(k) for k in range(rows + 1)], True)) - 1


@pytest.mark.parametrize(("mean", "limit"), [(0.0, 0.1), (0.1, 0.2), (0.3, 0.5)])
def test_the_kl_bound_has_the_power_on_truth_values_but_not_at_half_the_rows(mean, limit):
    def chance(n):
        most = most_passing(lambda k: kl_upper(k / n, np.log(20) / n) <= limit, n)
        return binom.cdf(most, n, mean)

    rows = sizes.kl_rows(mean, limit, 0.05)
    assert chance(rows // 2) < 0.8 <= chance(rows)


@pytest.mark.parametrize(
    ("low", "high", "share", "limit"), [(0, 1, 0.1, 0.3), (0.4, 1, 0.05, 0.53), (0, 0.6, 0.8, 0.63)]
)
def test_a_bet_has_the_power_on_two_values(low, high, share, limit):
    """The number is set by the worst losses, of which some are 1. Others need far fewer rows."""

    def chance(n):
        def passes(k):
            return betting_upper(np.where(np.arange(n) < k, high, low), np.log(20)) <= limit

        return binom.cdf(most_passing(passes, n), n, share)

    mean, variance = low + share * (high - low), share * (1 - share) * (high - low) ** 2
    rows = sizes.betting_rows(mean, variance, limit, 0.05)
    assert chance(rows) >= 0.8
    assert (chance(rows // 3) < 0.8) == (high == 1)
