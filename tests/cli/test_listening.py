"""The command acts on its jobs' events, whatever words they or Snakemake print."""

import io
import sys

import pytest

from gibbscert.base.errors import GibbscertError, StaleInputError
from gibbscert.cli.listening import run_and_listen

JOB = """
from gibbscert.base import errors, events
from gibbscert.runtime import progress
progress.FIRST_SECONDS = 0
print("Error: a line that only looks like one")
progress.Progress("results/model/path_0.h5", 10).update(3)
events.notify("é\\nand a second line")
"""


def run(tmp_path, ending=""):
    run_and_listen([sys.executable, "-c", JOB + ending], {}, cwd=tmp_path)


def test_progress_and_notices_are_passed_on_and_nothing_else(tmp_path, capsys):
    run(tmp_path)
    progress, *rest = capsys.readouterr().err.splitlines()
    assert progress.startswith("results/model/path_0.h5: 3/10 (30%)")
    assert rest == ["é", "and a second line"]


def test_a_terminal_gets_a_bar(tmp_path, monkeypatch):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    run(tmp_path)
    assert "path_0:  30%|" in terminal.getvalue()


@pytest.mark.parametrize("kind", [GibbscertError, StaleInputError])
def test_an_error_keeps_its_type_and_all_its_lines(tmp_path, kind):
    with pytest.raises(GibbscertError, match=r"^one\ntwo$") as raised:
        run(tmp_path, f"events.report(errors.{kind.__name__}('one\\ntwo')); exit(2)")
    assert raised.type is kind


def test_a_failure_without_an_error_shows_what_was_printed(tmp_path):
    with pytest.raises(GibbscertError, match=r"(?s)The workflow failed.*ZeroDivisionError"):
        run(tmp_path, "1 / 0")


def test_an_error_arrives_although_no_file_can_be_written(tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, [0, 0]); "
    with pytest.raises(GibbscertError, match=r"^the disk is full$"):
        run(tmp_path, f"{full}events.report(errors.GibbscertError('the disk is full')); exit(2)")
