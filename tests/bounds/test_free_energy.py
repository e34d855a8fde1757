"""The limits of F, the drawn networks' bound and the betting limit, as plain arithmetic."""

import math
from functools import partial
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import binom

from gibbscert.bounds import betting, free_energy
from gibbscert.methods.gibbs import whole_posterior
from gibbscert.methods.gibbs.drawn import drawn_claims, free_energy_limit
from gibbscert.methods.shared.pac_bayes import Setting

BETAS = [0, 0.25, 0.5, 1]


def test_stepping_stones_have_the_known_value():
    u = np.array([[[4, 1], [0, 4]], [[1, 1], [4, 0]], [[0, 1], [0, 0]], [[9, 9], [9, 9]]])
    works = free_energy.stepping_stones(BETAS, list(u))
    assert np.mean(works) == pytest.approx(0.892559, abs=1e-6)
    assert free_energy.upper_limit(works, 0.01, 9) == pytest.approx(0.892559 + math.log(100) / 2)


@given(arrays(float, (4, 3, 5), elements=st.floats(0, 1e6)))
def test_stepping_stones_are_never_above_the_left_sum(u):
    left_sum = np.diff(BETAS) @ u[:-1].mean((1, 2))
    assert 0 <= np.mean(free_energy.stepping_stones(BETAS, list(u))) + 1e-9 <= left_sum + 1e-6


def test_stepping_stones_are_unbiased_for_z_even_if_a_chain_never_moves():
    prior, u = np.array([0.5, 0.3, 0.2]), np.array([4.0, 1, 0])
    laws = [prior * np.exp(-beta * u) / (prior @ np.exp(-beta * u)) for beta in BETAS]
    mean = 0
    for states in product(range(3), repeat=4):
        [work] = free_energy.stepping_stones(BETAS, [np.full((1, 5), u[k]) for k in states])
        mean += math.prod(law[k] for law, k in zip(laws, states, strict=True)) * math.exp(-work)
    assert mean == pytest.approx(prior @ np.exp(-u))


def test_a_path_that_is_lost_leaves_the_range_of_u():
    assert free_energy.upper_limit([3.0, None], 0.05, 100) == 100
    assert free_energy.lower_limit([30.0, None], 0.05) == 0


def drawn(setting, failed=(), source="paths", potential=489.0):
    section = {"train": {"zero_one": 0.0556, "cross_entropy": 0.0163}, "potential": potential}
    section |= {"free_energy": source, "neg_log_z_upper": 921.0}
    return drawn_claims(setting, section, list(failed))[0]


def test_the_drawn_networks_bound_has_the_known_value():
    entry = drawn(Setting(30000, 0.05))
    assert entry["value"] == pytest.approx(0.103682, abs=1e-6)
    assert entry["delta_split"] == pytest.approx({"bound": 0.04, "free_energy": 0.01})
    assert (entry["variant"], entry["status"]) == ("drawn", "estimate")


def test_a_choice_among_runs_is_paid_in_the_bound_and_in_the_limit_of_f():
    setting = Setting(30000, 0.05, candidates=6, runs=3)
    assert drawn(setting)["selection_cost"] == math.log(6)
    assert free_energy_limit(setting, [900.0]) == pytest.approx(900 + math.log(3 / 0.01))


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"failed": [0.5]}, "estimate"),
        ({"failed": [1.0]}, "failed_diagnostics"),
        ({"failed": [0.5], "source": "stepping_stones"}, "failed_diagnostics"),
        ({"potential": 950.0}, "failed_diagnostics"),
    ],
)
def test_the_drawn_bound_fails_with_the_chains_that_it_rests_on(changes, status):
    entry = drawn(Setting(30000, 0.05), **changes)
    assert entry["status"] == status
    assert entry["divergence"] >= 0


def test_the_betting_limit_has_the_known_value():
    terms = [
        betting.Term(0.5, np.array([0.20, 0.30, 0.25, 0.21]), 0.25, 0.04),
        betting.Term(-0.5, np.array([0.02, 0.03, 0.02, 0.01]), 0.02, 0.01),
    ]
    assert betting.limit_at(terms, 0.05, 2 * 4) == pytest.approx(0.484889, abs=1e-6)
    assert betting.stake(terms, 0.05) == pytest.approx(4 * 0.99 / 0.375)


@pytest.mark.parametrize(("guess", "spread"), [(0.0, 0.0), (0.3, 0.45), (0.9, 0.1), (1.0, 0.0)])
def test_the_betting_limit_holds_by_enumeration_whatever_the_guess(guess, spread):
    weights, sizes, alpha = np.array([0.7, -1.0]), [25, 12], 0.2
    counts = list(product(*(range(m + 1) for m in sizes)))
    limits = np.array(
        [
            betting.upper_limit(
                [
                    betting.Term(w, (np.arange(m) < k) * 1.0, guess, spread)
                    for w, m, k in zip(weights, sizes, ones, strict=True)
                ],
                alpha,
            )
            for ones in counts
        ]
    )
    chances = [
        binom.pmf(counts, sizes, truth).prod(1)[limits < weights @ truth].sum()
        for truth in product(np.linspace(0, 1, 11), repeat=2)
    ]
    assert 0 < max(chances) <= alpha


def test_a_term_without_values_counts_as_the_most_that_it_can_be():
    none = np.array([])
    assert betting.upper_limit([betting.Term(w, none, 0.1, 0) for w in (0.4, -1)], 0.05) == 0.4


def test_the_whole_posteriors_certificate_has_the_known_value():
    def chains(guess, spread, low, high):
        """Two, whose first draws make the guesses."""
        return np.array([[guess - spread, *[low] * 150], [guess + spread, *[high] * 150]])

    setting = Setting(30000, 0.05)
    thinned = {
        "zero_one": chains(0.056, 0.001, 0.055, 0.057),
        "cross_entropy": chains(490, 15, 480, 500) / 30000,
    }
    last = {"works": [813 + math.log(0.005)], "potential": 490, "neg_log_z_upper": 812.3}
    certified = partial(whole_posterior.range_once_claims, setting, thinned)
    (entry, *_), found = certified(last | {"free_energy": "paths"}, [0.5])
    assert found["risk_upper"]["zero_one"] == pytest.approx(0.066656, abs=1e-6)
    assert found["potential_lower"] == pytest.approx(481.158, abs=1e-3)
    assert (entry["value"], entry["status"]) == (pytest.approx(0.110988, abs=1e-6), "estimate")
    assert found["draws"] == {"zero_one": 300, "cross_entropy": 300}
    for works, failed_betas, potential in (
        ("paths", [1.0], 490),
        ("stepping_stones", [0.5], 490),
        ("paths", [], 900),  # chains that have not come down from the prior would lower the KL
    ):
        [entry, *_], _ = certified(
            last | {"free_energy": works, "potential": potential}, failed_betas
        )
        assert entry["status"] == "failed_diagnostics"


def test_a_choice_among_runs_widens_every_limit_of_the_whole_posterior():
    draws = 0.1 + 0.01 * np.random.default_rng(0).standard_normal((4, 50))
    one, ten = (
        whole_posterior.limits(setting, {"zero_one": draws, "cross_entropy": draws}, [200.0])
        for setting in (Setting(1000, 0.05), Setting(1000, 0.05, candidates=10, runs=10))
    )
    assert ten["neg_log_z_upper"] == pytest.approx(one["neg_log_z_upper"] + math.log(10))
    assert ten["potential_lower"] < one["potential_lower"] < 100
    assert ten["risk_upper"]["zero_one"] > one["risk_upper"]["zero_one"] > 0.1
