import itertools
import os
import signal

import numpy as np
import pytest

from gibbscert.base import hdf5
from gibbscert.jobs.checkpoints import Checkpoint
from gibbscert.sampling.kernel import Kernel
from gibbscert.sampling.langevin_path import LangevinPath
from gibbscert.sampling.warmup import Warming
from tests.support import pipeline

pytestmark = pytest.mark.slow

CHAINS = "chains/beta_1.0.h5"


class Killed(BaseException):
    pass


def assert_same_file(a, b, kind):
    a, b = (hdf5.read(path, kind) for path in (a, b))
    assert a.meta == b.meta
    np.testing.assert_equal(a.arrays, b.arrays)


@pytest.fixture
def transitions(monkeypatch):
    """One entry per transition; `transitions.then` runs after each."""

    class Count(list):
        def then(self):
            pass

    count = Count()

    def counted(call):
        def counting(*arguments):
            count.append(None)
            count.then()
            return call(*arguments)

        return counting

    monkeypatch.setattr(Kernel, "__call__", counted(Kernel.__call__))
    monkeypatch.setattr(LangevinPath, "advance", counted(LangevinPath.advance))
    monkeypatch.setattr(Warming, "__call__", counted(Warming.__call__))
    return count


def test_deaths_between_any_two_writes_change_no_number(tmp_path, monkeypatch):
    """Every stage dies again and again, also between a segment and the state that lists it."""
    short = {"betas": [1], "anneal": {"steps": 6, "paths": 1}, "mfvi": {"epochs": 10}}
    unbroken = pipeline(tmp_path / "unbroken", short)
    expected = unbroken.certificate()
    run, write = pipeline(tmp_path / "mortal", short, checkpoint_seconds=0), Checkpoint._write
    writes, deaths = itertools.count(1), []

    def mortal(self, name, *arguments):
        if next(writes) % 12 in (0, 5):
            deaths.append((self.folder.name, name[:5]))
            raise Killed
        write(self, name, *arguments)

    def persistent(*arguments, do=run.do):
        while True:
            try:
                return do(*arguments)
            except Killed:
                continue

    monkeypatch.setattr(Checkpoint, "_write", mortal)
    monkeypatch.setattr(run, "do", persistent)
    assert run.certificate() == expected
    assert {"beta_1.0", "pilot", "path_0", "posterior"} <= {stage for stage, _ in deaths}
    assert {name for _, name in deaths} == {"state", "segme"}
    assert_same_file(run.folder / CHAINS, unbroken.folder / CHAINS, "chains")


def test_sigterm_saves_and_the_next_run_repeats_nothing(finished, scratch, transitions):
    run, name = pipeline(scratch), "annealed/paths/path_0.h5"
    run.make("annealed/pilot.h5")
    transitions.clear()
    transitions.then = lambda: len(transitions) == 15 and os.kill(os.getpid(), signal.SIGTERM)
    with pytest.raises(SystemExit):
        run.make(name)
    run.make(name)
    assert len(transitions) == 40 * 5
    assert_same_file(scratch / name, finished / name, "path")


def test_more_draws_continue_the_chains(scratch, tmp_path, transitions):
    more = {"hmc": {"draws": 30}}
    continued = pipeline(scratch, more).make(CHAINS)
    assert len(transitions) == 6
    unbroken = pipeline(tmp_path / "unbroken", more)
    assert_same_file(continued, unbroken.make(CHAINS), "chains")


@pytest.mark.parametrize(
    "change",
    [
        {"hmc": {"steps": 3}},
        {"hmc": {"draws": 20}},
        {"lambda": 0.5},
        {"prior": {"variance": 0.2}},
        {"data": {"train_size": 299}},
        "code",
        "damage",
    ],
    ids=str,
)
def test_any_other_checkpoint_is_not_used(scratch, transitions, monkeypatch, change):
    run = pipeline(scratch, change if isinstance(change, dict) else {})
    if change == "code":
        monkeypatch.setattr("gibbscert.run.pipeline.code_digest", lambda stage: "other")
    if change == "damage":
        os.truncate(next(scratch.glob("checkpoints/chains/beta_1.0/segment*")), 1000)
    run.make(CHAINS)
    assert len(transitions) == 12 + run.run.experiment.hmc.draws
