"""BlackJAX's samplers, as the benchmark drives them, on the demo's posterior."""

import os
from importlib.util import find_spec
from itertools import islice

import numpy as np
import pytest

from benchmarks.waiting import ours
from benchmarks.waiting.settings import ESTIMATORS, NAMES, Setting
from benchmarks.waiting.workers import Subject, workers
from gibbscert.diagnostics import convergence

DIGITS = Subject("digits", "resources", "cpu")
pytestmark = pytest.mark.skipif(not find_spec("blackjax"), reason="needs the `bench` extra")


def mean_and_error(transitions):
    draws = np.array([each.values for each in islice(transitions, 100, 250)], float).T
    return draws.mean(), convergence.mcse(draws, convergence.ess(draws))


def both_answers(name, mass):
    with DIGITS.loaded() as (problem, run):
        from benchmarks.waiting.peers import PEERS

        theirs = PEERS[name](problem, run.experiment.lam).transitions(Setting(24, mass), 0)
        return mean_and_error(ours.transitions(problem, run, 0)), mean_and_error(theirs)


@pytest.mark.parametrize(("name", "mass"), list(zip(NAMES, ESTIMATORS, strict=True)))
def test_a_peer_finds_the_mean_that_our_chains_do(name, mass):
    with workers([min(os.sched_getaffinity(0))]) as pool:
        (mean, error), (their_mean, their_error) = pool.submit(both_answers, name, mass).result()
    assert abs(mean - their_mean) < 4 * np.hypot(error, their_error) < 0.1 * mean
