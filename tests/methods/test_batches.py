"""Paths and designs in batches, and batches that do not fit."""

import math

import numpy as np
import pytest
import torch

from benchmarks.gpu import subjects
from gibbscert.base import hdf5
from gibbscert.jobs.checkpoints import Checkpoint
from gibbscert.methods.shared import search_trials
from gibbscert.methods.shared.spec import PriorStage
from gibbscert.methods.verification.verify import verify
from gibbscert.nn.compute.backends.perceptron import PerceptronRisk
from gibbscert.nn.compute.potential import NetworkPotential
from tests.support import SMALL, patients, pipeline, planned, snakemake, table_pipeline

pytestmark = pytest.mark.slow

SMOOTH = {"methods": ["annealed"], "model": {"activation": "tanh"}}


def paths_of(run, count):
    files = (run.folder / f"annealed/paths/path_{k}.h5" for k in range(count))
    return [hdf5.read(file, "path") for file in files]


@pytest.mark.parametrize("sampler", ["langevin", "hmc"])
def test_a_path_is_the_same_in_a_batch_and_only_those_asked_for_are_paid(tmp_path, sampler):
    anneal = {"sampler": sampler, "steps": 6, "paths": 3}
    alone, batched = (
        pipeline(tmp_path / str(size), {**SMOOTH, "anneal": {**anneal, "batch": size}})
        for size in (1, 2)
    )
    sections = [run.certificate()["methods"]["annealed"] for run in (alone, batched)]
    assert sections[1]["beta_1"]["selection_cost"] == pytest.approx(math.log(3))
    assert sections[1]["gradients"] == sections[0]["gradients"]
    for ours, theirs in zip(paths_of(batched, 3), paths_of(alone, 3), strict=True):
        assert ours.arrays.keys() == theirs.arrays.keys()
        for name in ("checkpoints/complexity", "checkpoints/weights", "trace/potential"):
            np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-3, atol=1e-3)
    assert verify(batched.folder) == []


def test_a_path_that_is_lost_takes_no_other_of_its_batch_with_it(tmp_path, monkeypatch):
    changes = {**SMOOTH, "anneal": {"steps": 10, "batch": 2}}
    whole, run = pipeline(tmp_path / "whole", changes), pipeline(tmp_path / "lost", changes)
    whole.certificate()
    run.make("annealed/pilot.h5")
    honest, calls = NetworkPotential.force, []

    def force(self, z, ramp=None):
        calls.append(None)
        found = honest(self, z, ramp)
        found.gradient[0] *= math.nan if len(calls) > 3 else 1
        return found

    monkeypatch.setattr(NetworkPotential, "force", force)
    assert run.certificate()["methods"]["annealed"]["path"] == 1
    lost, kept = paths_of(run, 2)
    assert (lost.meta["stopped"], lost.meta["gradients"]) == ("stopped being finite", 4)
    np.testing.assert_equal(kept.arrays, paths_of(whole, 2)[1].arrays)
    assert verify(run.folder) == []


def test_the_workflow_walks_a_batch_in_one_job_and_keeps_it_when_paths_are_added(tmp_path):
    def config(paths):
        anneal = {**SMALL["anneal"], "steps": 6, "paths": paths, "batch": 3}
        return {"device": "cpu", "experiments": {"digits": {**SMALL, "anneal": anneal}}}

    target = "results/digits/annealed/certificate.json"
    snakemake(tmp_path, config(2), target)
    assert verify(tmp_path / "results/digits") == []
    added = ["paths/path_2.h5", "paths/path_3.h5", "batches/batch_1.h5", "certificate.json"]
    expected = {f"digits/annealed/{name}" for name in added}
    assert planned(snakemake(tmp_path, config(4), "-n", target)) == expected


def test_each_design_of_a_batch_has_its_own_prior(tmp_path):
    changes = {"prior": {"variance": None}, "search": {"variance": [0.01, 0.3, 5], "steps": 8}}
    run = table_pipeline(tmp_path, patients(), changes)
    job = run.job(run.stage_for(PriorStage.at()))
    together = search_trials._potential(job, job.settings.designs)
    z = torch.randn(3, len(together.scale), generator=torch.Generator().manual_seed(0)).double()

    def seen(potential, z):
        return potential.energy(z).value, potential.force(z).gradient, potential.curvature(z)

    for k, design in enumerate(job.settings.designs):
        alone = seen(search_trials._potential(job, [design]), z[k : k + 1])
        for ours, theirs in zip(seen(together, z), alone, strict=True):
            torch.testing.assert_close(ours[k], theirs[0], rtol=1e-4, atol=1e-4)


def test_chains_that_do_not_fit_are_split_and_stay_so_after_a_kill(tmp_path, monkeypatch, capsys):
    total, groups, tight = PerceptronRisk.total, [], [True]

    def limited(risk, weights, ramp=None):
        if tight and len(weights) > 2:
            raise torch.OutOfMemoryError
        groups.append(len(weights))
        return total(risk, weights, ramp)

    def killed(checkpoint, snapshot):
        checkpoint.save(snapshot)
        raise InterruptedError

    def chains(name):
        run = subjects.experiment("dense", tmp_path / name, "cpu", hmc={"chains": 7})
        return hdf5.read(run.make("chains/beta_1.0.h5"), "chains").arrays

    monkeypatch.setattr(PerceptronRisk, "total", limited)
    unbroken = chains("unbroken")
    assert unbroken["draws/potential"].shape == (8, 7)
    assert "Out of memory" in capsys.readouterr().err
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(Checkpoint, "save_if_due", killed)
        chains("killed")
    tight.clear()  # the next run has the card to itself
    np.testing.assert_equal(chains("killed"), unbroken)
    assert max(groups) == 2
