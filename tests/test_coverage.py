"""Checks of validity that can fail: each passes the product, and catches it with a fault put in."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binom

from benchmarks import memoriser, small_perceptron, validity, validity_of_gibbs, validity_of_uses
from gibbscert.bounds import free_energy
from gibbscert.certificate.claims import find
from gibbscert.data import arrays, checked_rows, splits
from gibbscert.data.dataset import RowOptions
from gibbscert.data.readers.cells import Arrays
from gibbscert.methods.annealed import certify
from gibbscert.methods.annealed import choice as annealed
from gibbscert.methods.gibbs import drawn, whole_posterior
from gibbscert.methods.shared.pac_bayes import Setting

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("sampler", validity.SAMPLERS)
def test_halving_c_fails_on_memorised_coin_flips(sampler, monkeypatch):
    def violations():
        task = validity.TASKS["memorised"]
        found = validity.summary(task, [validity.outcome(task, sampler, k) for k in range(8)])
        return found["violated"] - found["allowed"]

    assert violations() <= 0
    honest = certify._points

    def halved(*arguments):
        return [replace(each, complexity=each.complexity / 2) for each in honest(*arguments)]

    monkeypatch.setattr(certify, "_points", halved)
    assert violations() > 0


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_ignoring_groups_fails_on_memorised_coin_flips():
    ours, ignoring = np.sum([validity_of_uses.groups("holdout", seed) for seed in range(6)], 0)
    assert ours <= binom.isf(0.01, 6, validity_of_uses.DELTA) < ignoring


@pytest.fixture(scope="module")
def memorised():
    return memoriser.runs(30, seed=0)


def too_often(statement, runs):
    slacks = [validity_of_gibbs.STATEMENTS[statement](run) for run in runs]
    found = validity_of_gibbs.summary(statement, slacks)
    return found["violated"] > found["allowed"]


@pytest.mark.parametrize("statement", validity_of_gibbs.STATEMENTS)
def test_a_gibbs_statement_holds_where_the_truth_is_known(memorised, statement):
    assert not too_often(statement, memorised)


def test_halving_the_drawn_networks_divergence_fails(memorised, monkeypatch):
    honest = drawn.both_bounds

    def halved(*arguments, divergence, **inputs):
        return honest(*arguments, divergence=divergence / 2, **inputs)

    monkeypatch.setattr(drawn, "both_bounds", halved)
    assert too_often("drawn networks, F by a path", memorised)


def test_a_whole_posterior_that_does_not_pay_for_f_fails(memorised, monkeypatch):
    monkeypatch.setattr(whole_posterior, "free_energy", SimpleNamespace(upper_limit=lambda *_: 0))
    assert too_often("the posterior's KL, F by a path", memorised)
    assert too_often("whole posterior", memorised)


def test_a_margin_of_the_wrong_sign_fails_from_either_side(memorised, monkeypatch):
    monkeypatch.setattr(free_energy, "math", SimpleNamespace(log=lambda x: -math.log(x)))
    assert too_often("F from above, by a forward path", memorised)
    assert too_often("F from below, by a backward path", memorised)


def chance_of_a_violation(n, paths, candidates, delta):
    """Exactly, for the best of many prior draws on coin flips, whose errors are binomial."""

    def certified(errors):
        losses = [{"zero_one": k / n, "cross_entropy": 0.5} for k in [errors] + [n] * (paths - 1)]
        points = [[annealed.Point(k, 0, 1.0, 0, 0, each, {})] for k, each in enumerate(losses)]
        entries, _ = annealed.annealed_claims(Setting(n, delta, candidates), points)
        return find(entries, "annealed")["value"]

    most = max(errors for errors in range(n // 2) if certified(errors) < 0.5)
    return 1 - binom.sf(most, n, 0.5) ** (paths * candidates)


@pytest.mark.parametrize(("paths", "candidates"), [(300, 1), (1, 1000), (20, 50)])
def test_dropping_the_selection_cost_fails_for_the_best_of_many(paths, candidates, monkeypatch):
    assert 0 < chance_of_a_violation(40, paths, candidates, 0.05) <= 0.05
    honest = annealed.both_bounds

    def free_choice(*arguments, **inputs):
        return honest(*arguments, **{**inputs, "selection_cost": 0.0})

    monkeypatch.setattr(annealed, "both_bounds", free_choice)
    assert chance_of_a_violation(40, paths, candidates, 0.05) > 0.05


def scaling_depends_on_certified_rows(shape):
    x, y = np.random.default_rng(0).standard_normal((60, *shape)), np.arange(60) % 2
    before = arrays.from_arrays(Arrays("rows", x, y), None, RowOptions())
    certified = np.isin(x, before.x)
    assert certified.sum() == len(before.y) * math.prod(shape)
    after = arrays.from_arrays(
        Arrays("rows", np.where(certified, 9 * x + 1, x), y), None, RowOptions()
    )
    return before.preprocessing != after.preprocessing


@pytest.mark.parametrize("shape", [(3,), (5, 5)])
def test_fitting_the_scaling_on_certified_rows_is_seen(shape, monkeypatch):
    assert not scaling_depends_on_certified_rows(shape)

    def leaky(*arguments):
        rows = splits.split(*arguments)
        return rows._replace(held=np.append(rows.held, rows.kept[0]))

    monkeypatch.setattr(checked_rows, "split", leaky)
    assert scaling_depends_on_certified_rows(shape)


def test_a_perceptrons_chains_agree_with_importance_sampling_and_their_limit_holds():
    truth, error = small_perceptron.mean_train_error(200_000)
    runs = small_perceptron.runs(20, seed=0)
    means = np.array([run.errors.mean() for run in runs])
    assert abs(means.mean() - truth) < 4 * np.hypot(error, means.std() / np.sqrt(len(runs)))
    slacks = [validity_of_gibbs.train_error_of_perceptron(run, truth) for run in runs]
    found = validity_of_gibbs.summary("perceptron", slacks)
    assert found["violated"] <= found["allowed"] < found["wrong_sign"]
