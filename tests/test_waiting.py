"""The rule by which the benchmark calls an answer right, on runs whose answer is known."""

from itertools import count, islice

import numpy as np
import pytest

from benchmarks.speed_table import markdown, supported_ratio
from benchmarks.waiting import ours
from benchmarks.waiting.answer import Moment, Transition, distance_after, wait_for

APART = np.array([-3.0, -1.0, 1.0, 3.0])


def run(mean=lambda second: 1000, warmup=0):
    """One transition a second. Every stretch of it has the same spread in each chain."""
    for second in count(1):
        values = mean(second) + np.roll(APART, second) + np.sin(second) / 10
        yield Moment(second, Transition(values, 100 * second, second <= warmup))


def test_an_answer_waits_for_the_warm_up_and_for_enough_draws():
    assert wait_for(run(), 1000, cap=500) == (19, 1900, False)
    assert wait_for(run(warmup=60), 1000, cap=500) == (70, 7000, False)


@pytest.mark.parametrize("mean", [1011, 989, 1000 + 5 * APART, np.nan], ids=str)
def test_a_wrong_mean_or_chains_that_disagree_reach_the_cap(mean):
    assert wait_for(run(lambda _: mean), 1000, cap=100) == (100, 10000, True)


def test_an_answer_that_does_not_stay_right_does_not_count():
    strays = run(lambda second: 5000 if second == 30 else 1000)
    assert wait_for(strays, 1000, cap=500).seconds == 60  # when that draw leaves the later half


def test_an_answer_that_the_cap_leaves_unconfirmed_is_a_lower_bound():
    assert wait_for(run(warmup=60), 1000, cap=100) == (70, 7000, True)


def test_trials_are_ranked_by_their_error_in_tolerances():
    assert distance_after(run(lambda _: 1050, warmup=60), 1000, 40) == pytest.approx(5, abs=0.01)


def test_the_reference_goes_on_until_its_error_is_small():
    noise = np.random.default_rng(0)
    draws = (Transition(noise.normal(1000, 100, 4), 0, k < 50) for k in count())
    reference = ours.reference(islice(draws, 10**4))
    assert reference["draws"] >= 2000
    assert abs(reference["mean"] - 1000) < 4 * reference["mcse"] <= 8.1


def test_the_table_claims_no_more_than_the_range_supports():
    def waits(*seconds):
        return [{"seconds": s, "gradients": 1, "capped": s == 500} for s in seconds]

    assert supported_ratio(waits(10, 20, 100), waits(299, 500, 500)) == "at least 2.9×"
    setting = {"length": 60, "windows": False}
    peer = {"setting": setting, "compile_seconds": 2, "waits": waits(299, 500, 500)}
    part = {"waits": waits(10, 20, 100), "peers": {"peer": peer}}
    table = markdown({"a processor": {"sampling": part}})
    assert "| 20 s (10 to 100)" in table
    assert "at least 500 s (299 to 500)" in table
    assert "2 of 3 runs capped" in table
