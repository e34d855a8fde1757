import argparse
import re
import shlex

import pytest

from gibbscert.cli.arguments import command_parser
from gibbscert.cli.main import main
from tests.support import ROOT

[COMMANDS] = [
    action.choices
    for action in command_parser()._actions
    if isinstance(action, argparse._SubParsersAction)
]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_explains_its_options_and_has_an_example_that_parses(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    examples = re.findall(rf"^    gibbscert ({name}\b.*)", capsys.readouterr().out, re.M)
    assert examples
    assert [action.dest for action in COMMANDS[name]._actions if not action.help] == []
    for example in examples:
        given, others = command_parser().parse_known_args(shlex.split(example))
        assert given.command == name
        assert name == "run" or not others  # Snakemake parses those of `run`


@pytest.mark.parametrize("name", ["certify", "audit"])
def test_the_five_common_options_come_first(name):
    _, general, common, *_ = COMMANDS[name]._action_groups
    assert [action.dest for action in general._group_actions] == ["help"]
    assert (common.title, len(common._group_actions)) == ("Common options", 5)


def test_the_manual_lists_every_command():
    page = (ROOT / "docs/reference/command.md").read_text()
    assert re.findall(r"\{command-options\} (\w+)", page) == list(COMMANDS)
