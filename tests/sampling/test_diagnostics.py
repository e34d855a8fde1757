import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from gibbscert.methods.gibbs.keys import DiagnosticLimits
from gibbscert.sampling import convergence
from gibbscert.sampling.diagnostics import diagnose, summarise

LIMITS = DiagnosticLimits().model_dump()


def autoregressive(rho, length=4000):
    return lfilter([1], [1, -rho], np.random.default_rng(0).standard_normal((4, length)))


def node(potential, beta=0.5, **changes):
    loss, ones = potential / 1000 + 0.5, np.ones_like(potential)
    draws = {"potential": potential, "train_zero_one": loss, "train_cross_entropy": loss}
    draws |= {"acceptance": ones, "accepted": ones, "energy_error": ones * 0, "ece": ones * 0}
    mean, m2 = potential.mean(1)[:, None], potential.var(1)[:, None] * potential.shape[1]
    moments = {
        "weights_mean": mean,
        "weights_m2": m2,
        "predictions_mean": mean,
        "predictions_m2": m2,
    }
    return summarise(beta, draws | changes, moments, LIMITS)


@pytest.mark.parametrize("rho", [0.2, 0.9])
def test_against_the_closed_form_and_arviz(rho):
    import arviz

    draws = autoregressive(rho)
    assert convergence.ess(draws) == pytest.approx(16000 * (1 - rho) / (1 + rho), rel=0.2)
    assert convergence.ess(draws) == pytest.approx(arviz.ess(draws, method="mean"), rel=0.02)
    assert convergence.rhat(draws) == pytest.approx(arviz.rhat(draws), abs=1e-4)


@pytest.mark.parametrize("stuck", [[0], [0, 1, 2, 3]])
def test_stuck_chains_are_flagged(stuck):
    draws = autoregressive(0.1, 500)
    draws[stuck] = 0.0
    report = diagnose([node(draws)], LIMITS)
    assert report["nodes"][0]["ess"] == 0
    assert not report["passed"]
    assert "β = 0.5" in report["messages"][0]
    assert "never moved" in report["messages"][0]
    json.dumps(report, allow_nan=False)


@pytest.mark.parametrize(
    ("fault", "cause", "said"),
    [
        (np.arange(4)[:, None], "short", "merely short. Raise hmc.draws from 500"),
        (np.linspace(5, 0, 500), "drift", "the chains drift. Raise hmc.warmup"),
        (np.linspace(5, 0, 500) + 10 * np.arange(4)[:, None], "drift", "drift"),
        (np.outer([1, 0, 0, 0], np.linspace(8, -4, 500).clip(0)), "drift", "drift"),
    ],
)
def test_a_failure_says_whether_the_chains_drift_or_are_short(fault, cause, said):
    good = autoregressive(0.1, 500)
    assert (node(good)["passed"], node(good)["cause"]) == (True, None)
    report = diagnose([node(good + fault)], LIMITS)
    assert report["nodes"][0]["cause"] == cause
    assert said in report["messages"][0]


def test_slow_chains_that_have_converged_are_seldom_said_to_drift():
    noise = np.random.default_rng(0).standard_normal((200, 4, 600))
    failed = [n for x in lfilter([1], [1, -0.93], noise) if not (n := node(x[:, -100:]))["passed"]]
    assert len(failed) > 150
    assert np.mean([each["cause"] == "drift" for each in failed]) < 0.1


def test_divergences_and_rare_acceptance_fail():
    good = autoregressive(0.1, 500)
    assert not node(good, energy_error=np.where(good > 1, np.inf, 0))["passed"]
    assert not node(good, accepted=good > 2)["passed"]


@pytest.mark.parametrize(("fall", "consistent"), [(1.0, True), (3.0, False), (-1.0, False)])
def test_the_slope_is_checked_against_the_variance(fall, consistent):
    unit = autoregressive(0.0)
    report = diagnose([node(unit, 0.0), node(unit - fall, 1.0)], LIMITS)
    assert report["slope_checks"][0]["consistent"] == consistent
    assert report["passed"] == (fall > 0)


@given(st.integers(1, 5), st.integers(4, 200), st.floats(0, 1000))
def test_thinning_keeps_no_more_than_the_effective_size(chains, length, size):
    assert 1 <= len(convergence.thinned(np.zeros((chains, length)), size)) <= max(1, size)


def test_chains_that_disagree_on_the_error_rate_fail_even_if_one_is_constant():
    potential = autoregressive(0.1, 200)
    errors = np.array([[0.05], [0.1], [0.15], [0.2]]) + potential / 1000
    errors[0] = 0.05
    result = node(potential, 1.0, train_zero_one=errors)
    assert not result["passed"]
    assert result["train"]["zero_one"]["m"] < 10
