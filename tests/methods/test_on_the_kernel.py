"""Every method through the compiled kernel, which a problem of this size would not take."""

import numpy as np
import pytest

from gibbscert.base import hdf5
from gibbscert.jobs.checkpoints import Checkpoint
from gibbscert.methods.verification.verify import verify
from gibbscert.nn.compute import energies, forces
from gibbscert.nn.compute.backends import compiled
from gibbscert.nn.compute.backends.compiled import PrunedForce
from tests.support import pipeline

pytestmark = pytest.mark.slow


@pytest.fixture
def on_the_kernel(monkeypatch):
    monkeypatch.setattr(energies, "KERNEL_FROM", 0)
    monkeypatch.setattr(forces, "PRUNED_FROM", 0)
    monkeypatch.setattr(compiled, "HALVED_FROM", 0)
    return monkeypatch


def test_a_result_verifies_on_the_kernel_and_without_it(tmp_path, on_the_kernel):
    run = pipeline(tmp_path)
    assert run.certificate()["methods"].keys() == {"gibbs", "mfvi", "annealed"}
    assert verify(run.folder) == []
    on_the_kernel.undo()
    assert verify(run.folder) == []


@pytest.mark.parametrize(
    ("target", "kind"),
    [
        ("chains/beta_1.0.h5", "chains"),
        ("annealed/paths/path_0.h5", "path"),
        ("mfvi/posterior.h5", "posterior"),
    ],
)
def test_kills_change_no_number(tmp_path, on_the_kernel, target, kind):
    unbroken = hdf5.read(pipeline(tmp_path / "unbroken").make(target), kind).arrays
    steps, pruned, total = [], set(), PrunedForce.total

    def noting_the_half(force, *given):
        pruned.add(force.half)
        return total(force, *given)

    def killed_now_and_then(checkpoint, snapshot):
        steps.append(None)
        if len(steps) % 7 == 0:
            checkpoint.save(snapshot)
            raise InterruptedError

    on_the_kernel.setattr(Checkpoint, "save_if_due", killed_now_and_then)
    on_the_kernel.setattr(PrunedForce, "total", noting_the_half)
    run, kills = pipeline(tmp_path / "killed"), 0
    while not (run.folder / target).exists():
        try:
            run.make(target)
        except InterruptedError:
            kills += 1
    assert kills >= 2
    assert pruned == {"chains": {None, 0, 1}, "path": {None}, "posterior": set()}[kind]
    np.testing.assert_equal(hdf5.read(run.folder / target, kind).arrays, unbroken)
