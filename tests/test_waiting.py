"""The rule by which the benchmark calls an answer right, on runs whose answer is known."""

from itertools import count, islice

import numpy as np
import pytest

from benchmarks.speed_table import markdown, supported_ratio
from benchmarks.waiting import ours
from benchmarks.waiting.answer import Moment, Transition, distance, values_within, wait_for
from gibbscert.artifacts.files import write_json

APART = np.array([-3.0, -1.0, 1.0, 3.0])


def run(mean=lambda second: 1000, warmup=0):
    """One transition a second. Every stretch of it has the same spread in each chain."""
    for second in count(1):
        values = mean(second) + np.roll(APART, second) + np.sin(second) / 10
        yield Moment(second, Transition(values, 100 * second, second <= warmup))


def test_an_answer_waits_for_the_warm_up_and_for_enough_draws():
    assert wait_for(run(), 1000, cap=500)[:3] == (19, 1900, False)
    assert wait_for(run(warmup=60), 1000, cap=500)[:3] == (70, 7000, False)


@pytest.mark.parametrize("mean", [1011, 989, 1000 + 5 * APART, np.nan], ids=str)
def test_a_wrong_mean_or_chains_that_disagree_reach_the_cap(mean):
    assert wait_for(run(lambda _: mean), 1000, cap=100)[:3] == (100, 10000, True)


def test_a_capped_run_tells_where_it_settled():
    assert wait_for(run(lambda _: 1100), 1000, cap=100).mean == pytest.approx(1100, abs=0.1)
    assert wait_for(run(warmup=200), 1000, cap=100).mean is None


def test_an_answer_that_does_not_stay_right_does_not_count():
    strays = run(lambda second: 5000 if second == 30 else 1000)
    assert wait_for(strays, 1000, cap=500).seconds == 60  # when that draw leaves the later half


def test_an_answer_that_the_cap_leaves_unconfirmed_is_a_lower_bound():
    assert wait_for(run(warmup=60), 1000, cap=100)[:3] == (70, 7000, True)


def test_trials_are_ranked_by_their_error_in_tolerances():
    transitions = (moment.transition for moment in run(lambda second: 1050 if second > 20 else 0))
    values = values_within(transitions, gradients=4000)
    assert len(values) == 20
    assert distance(values, 1000) == pytest.approx(5, abs=0.01)


def test_a_recorded_run_is_a_reference_only_if_its_error_is_small(tmp_path, monkeypatch):
    def record(mcse):
        node = {"cross_entropy": {"mean": 0.1, "mcse": mcse}}
        gibbs = {"lambda": 2.0, "nodes": [{}, node]}
        write_json(tmp_path / "a" / "certificate.json", {"n": 500, "methods": {"gibbs": gibbs}})
        chains = {"chains": 4, "draws": 50, "rhat": 1.01}
        write_json(tmp_path / "a" / "run.json", {"nodes": [{}, chains]})
        return ours.recorded_reference("a")

    monkeypatch.setattr(ours, "RECORDS", tmp_path)
    assert record(1e-4) == pytest.approx({"mean": 100, "mcse": 0.1, "rhat": 1.01, "draws": 200})
    assert record(3e-4) is None


def test_the_reference_goes_on_until_its_error_is_small():
    noise = np.random.default_rng(0)
    draws = (Transition(noise.normal(1000, 100, 4), 0, k < 50) for k in count())
    reference = ours.reference(islice(draws, 10**4))
    assert reference["draws"] >= 2000
    assert abs(reference["mean"] - 1000) < 4 * reference["mcse"] <= 8.1


def test_the_table_claims_no_more_than_the_range_supports():
    def waits(*seconds):
        return [
            {"seconds": s, "gradients": 1, "capped": s == 500, "compile_seconds": 2}
            for s in seconds
        ]

    assert supported_ratio(waits(10, 20, 100), waits(299, 500, 500)) == "at least 2.9×"
    setting = {"length": 60, "mass": "unit"}
    peer = {"setting": setting, "waits": waits(299, 500, 500)}
    part = {"cap": 500, "waits": waits(10, 20, 100), "peers": {"peer": peer}}
    table = markdown({"a processor": {"sampling": part}})
    assert "| 20 s (10 to 100)" in table
    assert "at least 500 s (299 to 500)" in table
    assert "2 of 3 runs capped at 500 s" in table


def test_a_peer_whose_runs_have_not_ended_gets_no_ratio():
    ours = [{"seconds": 20, "gradients": 1, "capped": False}]
    peer = {"setting": {"length": 60, "mass": "unit"}, "waits": []}
    part = {"cap": 500, "waits": ours, "peers": {"peer": peer}}
    (row,) = [r for r in markdown({"a processor": {"sampling": part}}).splitlines() if "20 s" in r]
    assert "peer: not measured" in row
    assert "×" not in row
