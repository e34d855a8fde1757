"""The how-to pages on validating a model run as written, and print the figures that they show."""

import re
import shlex

import pytest

from gibbscert.cli.main import main
from tests.support import ROOT, how_to

BLOCK = re.compile(r"```(\w+)\n(.*?)```", re.S)
FIGURE = re.compile(r"\d+(?:[.,]\d+)*")
PAGES = re.search(r":hidden:\n\nexample-data\n(.*?)```", how_to("index"), re.S)[1].split()


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """Return the folder of the example data, and the variables of the script that makes it."""
    folder, variables = tmp_path_factory.mktemp("example"), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        exec(BLOCK.search(how_to("example-data"))[2], variables)
    return folder, variables


def printed_by(script, capsys):
    """Run each command of `script`. Only one that is followed by `||` may fail, and it must."""
    printed = ""
    for line in script.splitlines():
        command, fails, _ = line.partition(" || ")
        command, hidden, _ = command.partition(" > /dev/null")
        capsys.readouterr()
        assert main(shlex.split(command)[1:]) == (1 if fails else 0)
        if not hidden:
            printed += capsys.readouterr().out
    return printed


@pytest.mark.parametrize("page", PAGES)
def test_a_page_runs_and_shows_the_real_figures(page, example, monkeypatch, capsys):
    folder, variables = example
    monkeypatch.chdir(folder)
    variables, printed = dict(variables), ""
    for language, block in BLOCK.findall(how_to(page)):
        if language == "python":
            exec(block, variables)
        elif language == "bash":
            printed = printed_by(block, capsys)
        else:
            assert set(FIGURE.findall(block)) <= set(FIGURE.findall(printed))
    assert printed


def test_the_index_links_to_every_page():
    pages = {path.name for path in (ROOT / "docs" / "how-to").glob("*.md")}
    assert set(re.findall(r"\]\((.*?)\)", how_to("index"))) == pages - {"index.md"}
