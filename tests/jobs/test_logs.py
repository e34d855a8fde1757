"""The command acts on its jobs' events and errors, whatever words they print."""

import io
import multiprocessing
import resource
import signal
import subprocess
import sys
from functools import partial

import pytest

from gibbscert.base import events
from gibbscert.base.errors import GibbscertError
from gibbscert.cli.bars import Bars
from gibbscert.jobs import lifeline, progress
from gibbscert.jobs.checkpoints import Checkpoint
from gibbscert.jobs.logs import run_with_log


def work(ending):
    print("Error: a line that only looks like one")
    progress.Progress("results/model/path_0.h5", 10).update(3)
    events.notify("é")
    ending()


def nothing():
    pass


def call(job):
    job()


def beside(job):
    with lifeline.beside(job):
        pass


@pytest.fixture(autouse=True)
def at_once_and_without_a_card(monkeypatch):
    monkeypatch.setattr(progress, "FIRST_SECONDS", 0)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def run(tmp_path, how, ending=nothing):
    with Bars() as bars, events.listening(bars.show):
        how(partial(run_with_log, partial(work, ending), tmp_path / "logs" / "job.log"))


BOTH_WAYS = pytest.mark.parametrize("how", [call, beside])


def fail(message):
    raise GibbscertError(message)


@BOTH_WAYS
def test_progress_and_notices_are_passed_on_and_the_log_has_all(tmp_path, capsys, how):
    run(tmp_path, how)
    line, *rest = capsys.readouterr().err.splitlines()
    assert line.startswith("results/model/path_0.h5: 3/10 (30%)")
    assert rest == ["é"]
    log = (tmp_path / "logs" / "job.log").read_text("utf-8")
    assert all(words in log for words in ("only looks like", "3/10", "é", "Done in"))


@BOTH_WAYS
def test_a_terminal_gets_a_bar(tmp_path, monkeypatch, how):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    run(tmp_path, how)
    assert "path_0:  30%|" in terminal.getvalue()


@BOTH_WAYS
@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (partial(fail, "one\ntwo"), r"^one\ntwo$"),
        (partial(divmod, 1, 0), r"ZeroDivisionError.*job.log has the details"),
    ],
)
def test_a_failure_names_its_cause(tmp_path, how, ending, message):
    with pytest.raises(GibbscertError, match=message):
        run(tmp_path, how, ending)


def test_a_second_process_that_is_killed_is_reported(tmp_path):
    with pytest.raises(GibbscertError, match="was killed"):
        run(tmp_path, beside, partial(signal.raise_signal, signal.SIGKILL))


def test_a_failure_here_stops_the_second_process():
    with pytest.raises(GibbscertError, match=r"^here$"), lifeline.beside(signal.pause):
        fail("here")
    assert not multiprocessing.active_children()


ORPHAN = """
import os, signal, sys, time
from pathlib import Path
from gibbscert.jobs import lifeline
from gibbscert.jobs.checkpoints import Checkpoint

def work():
    checkpoint = Checkpoint(Path(sys.argv[1]), "job")
    with checkpoint.deferring_sigterm():
        os.kill(os.getppid(), signal.SIGKILL)
        while True:
            checkpoint.save_if_due(lambda: ({}, {}))
            time.sleep(0.01)

with lifeline.beside(work):
    pass
"""


def test_the_second_process_saves_and_ends_when_its_parent_is_killed(tmp_path):
    """The pipes close only when the second process has ended too."""
    subprocess.run([sys.executable, "-c", ORPHAN, tmp_path], capture_output=True, timeout=60)
    assert (tmp_path / "state.h5").is_file()


def full():
    resource.setrlimit(resource.RLIMIT_FSIZE, [0, 0])
    fail("the disk is full")


def test_an_error_arrives_although_no_file_can_be_written(tmp_path):
    with pytest.raises(GibbscertError, match=r"^the disk is full$"):
        run(tmp_path, beside, full)


def test_a_signal_during_the_last_save_still_ends_the_run(tmp_path):
    def snapshot():
        signal.raise_signal(signal.SIGHUP)
        return {}, {}

    checkpoint = Checkpoint(tmp_path, "job")
    ending = pytest.raises(SystemExit, match=str(128 + signal.SIGHUP))
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # nohup ignores it
    with ending, lifeline.ending_by_exception(), checkpoint.deferring_sigterm():
        checkpoint.save(snapshot)
    signal.signal(signal.SIGHUP, before)
    assert (tmp_path / "state.h5").is_file()
