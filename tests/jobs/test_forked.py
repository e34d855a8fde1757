"""The command acts on its jobs' events and errors, whatever words they print."""

import io
import os
import resource
import signal
import sys
from multiprocessing.connection import wait

import pytest

from gibbscert.base import events
from gibbscert.base.errors import GibbscertError
from gibbscert.cli.bars import Bars
from gibbscert.jobs import progress
from gibbscert.jobs.forked import Forked


def run(tmp_path, ending=lambda: None):
    def work():
        progress.FIRST_SECONDS = 0
        print("Error: a line that only looks like one")
        progress.Progress("results/model/path_0.h5", 10).update(3)
        events.notify("é")
        ending()

    job = Forked(work, tmp_path / "logs" / "job.log")
    with Bars() as bars, events.listening(bars.show):
        while not job.poll():
            wait(job.waitables)


def fail(message):
    raise GibbscertError(message)


def test_progress_and_notices_are_passed_on_and_the_log_has_all(tmp_path, capsys):
    run(tmp_path)
    line, *rest = capsys.readouterr().err.splitlines()
    assert line.startswith("results/model/path_0.h5: 3/10 (30%)")
    assert rest == ["é"]
    log = (tmp_path / "logs" / "job.log").read_text("utf-8")
    assert all(words in log for words in ("only looks like", "3/10", "é", "Done in"))


def test_a_terminal_gets_a_bar(tmp_path, monkeypatch):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    run(tmp_path)
    assert "path_0:  30%|" in terminal.getvalue()


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (lambda: fail("one\ntwo"), r"^one\ntwo$"),
        (lambda: 1 / 0, r"ZeroDivisionError.*job.log has the details"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "killed by signal 9"),
        (lambda: sys.exit(3), "ended with 3"),
    ],
)
def test_a_failure_names_its_cause(tmp_path, ending, message):
    with pytest.raises(GibbscertError, match=message):
        run(tmp_path, ending)


def test_an_error_arrives_although_no_file_can_be_written(tmp_path):
    def full():
        resource.setrlimit(resource.RLIMIT_FSIZE, [0, 0])
        fail("the disk is full")

    with pytest.raises(GibbscertError, match=r"^the disk is full$"):
        run(tmp_path, full)
