"""The code that a card runs, under the imitation of tests/emulated_card.py."""

import warnings
from typing import NamedTuple

import numpy as np
import pytest
import torch

from benchmarks.gpu import behaviour, comparisons, subjects
from gibbscert.base import hdf5
from gibbscert.jobs.checkpoints import Checkpoint
from gibbscert.methods.verification.verify import verify
from gibbscert.sampling.chains import HmcChains
from gibbscert.sampling.graphs import NotCaptured, Resident
from gibbscert.sampling.langevin_path import certified_langevin_paths
from tests import emulated_card

pytestmark = pytest.mark.slow


class Count(NamedTuple):
    total: torch.Tensor


def test_the_imitation_keeps_python_numbers_as_a_graph_does():
    with emulated_card.card():
        count = Resident(Count(torch.zeros(1)))
        for number in (1, 10, 100):
            count.apply(lambda now, number=number: Count(now.total + number))
        assert count.state.total == 3
        count.apply(lambda now: Count(now.total + 10), revision=1)
        assert count.state.total == 13


def test_a_step_that_cannot_be_captured_runs_once_and_warns():
    with emulated_card.card(), pytest.warns(NotCaptured):
        count = Resident(Count(torch.ones(1)))
        count.apply(lambda now: Count(now.total.add_(float(now.total))))
    assert count.state.total == 2


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("dense", {"prior": {"tails": "laplace", "scales": "input", "smooth": 1, "rank": 2}}),
        ("dense", {"prior": {"variance": None}, "search": {"steps": 8, "p_min": [0.1, 0.3]}}),
        ("dense", {"anneal": {"sampler": "hmc"}, "hmc": {"sampler": "leapfrog"}, "balance": True}),
        ("convolutional", {"holdout": {"shift": 1, "flip": True}, "mfvi": {"optimizer": "sgd"}}),
        ("user's", {"anneal": {"paths": 2, "batch": 2}}),
    ],
)
def test_graphs_change_no_number_of_any_method(tmp_path, kind, changes):
    made = {}
    for with_graphs in (True, False):
        run = subjects.experiment(kind, tmp_path / str(with_graphs), "cpu", **changes)
        with emulated_card.card(with_graphs), warnings.catch_warnings():
            warnings.simplefilter("error", NotCaptured)
            made[with_graphs] = run.certificate()
    assert made[True] == made[False]
    assert verify(run.folder, run.options["module"]) == []


@pytest.mark.parametrize("kind", ["dense", "user's, branching"])
def test_each_kind_of_step_is_captured_or_says_so(tmp_path, kind):
    with emulated_card.card():
        behaviour.graph("cpu", tmp_path, kind)


def test_a_job_reads_no_draw_back_before_its_checkpoint(tmp_path, monkeypatch):
    draw, save, watching = HmcChains.draw, Checkpoint.save, []

    def watched(chains):
        if chains.drawn == 1:  # the graph is captured
            watching.append(emulated_card.refusing_to_wait())
            watching[0].__enter__()
        return draw(chains)

    def saved(checkpoint, snapshot):
        watching.pop().__exit__(None, None, None)
        save(checkpoint, snapshot)

    monkeypatch.setattr(HmcChains, "draw", watched)
    monkeypatch.setattr(Checkpoint, "save", saved)
    run = subjects.experiment("dense", tmp_path, "cpu", hmc={"keep_every": 2})
    run.options["checkpoint_seconds"] = 1e9
    try:
        with emulated_card.card():
            draws = hdf5.read(run.make("chains/beta_1.0.h5"), "chains")["draws/potential"]
    finally:
        for unfinished in watching:
            unfinished.__exit__(None, None, None)
    assert draws.shape == (8, 4) and np.isfinite(draws).all()


def test_a_step_of_a_path_reads_nothing_back(tmp_path, monkeypatch):
    monkeypatch.setattr(behaviour, "refusing_to_wait", emulated_card.refusing_to_wait)
    with emulated_card.card():
        behaviour.nothing_read_back("cpu", tmp_path)
    with pytest.raises(RuntimeError, match="read back"):  # as the CPU's own noise is
        behaviour.nothing_read_back("cpu", tmp_path)


def test_a_resumed_job_has_the_same_bits_under_graphs(tmp_path):
    with emulated_card.card():
        for number, target in enumerate(behaviour.RESUMED):
            behaviour.resuming("cpu", tmp_path / str(number), target)


def test_a_path_can_be_captured_anew_at_its_last_step():
    def complexity(anew):
        potential = subjects.potential("dense", "cpu")
        paths = certified_langevin_paths(potential, [plan], 0, [0])
        while not paths.done:
            potential.risk.revision += anew and paths.step == paths.steps - 1
            paths.advance()
        return paths.complexity

    with emulated_card.card():
        plan = comparisons._piloted(subjects.potential("dense", "cpu")).langevin_plan(
            2, 2, 0.6, 0.2
        )
        assert complexity(anew=True) == complexity(anew=False)
