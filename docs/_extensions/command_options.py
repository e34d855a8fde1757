"""Add the directive `command-options`, which renders one command's help from the parser.

Its argument is the command's name. Without one, it renders the help of `gibbscert` itself.
"""

import argparse

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective
from sphinx.util.typing import ExtensionMetadata

from gibbscert.cli.arguments import command_parser


def _as_typed(action: argparse.Action) -> str:
    """Return an option with its values, such as `--range LOW HIGH`."""
    return argparse.HelpFormatter("")._format_action_invocation(action)


def _heading(group: argparse._ArgumentGroup) -> str:
    """Return one heading of a command's help as Markdown, or nothing if it lists no option."""
    actions = [action for action in group._group_actions if action.dest != "help"]
    if not actions:
        return ""
    rows = [f"| `{_as_typed(action)}` | {action.help.replace('%%', '%')} |" for action in actions]
    table = "\n".join([f"| {group.title.capitalize()} | Meaning |", "|---|---|", *rows])
    return f"{table}\n\n{group.description or ''}"


class CommandOptions(SphinxDirective):
    optional_arguments = 1

    def run(self) -> list[nodes.Node]:
        parser = command_parser()
        [commands] = parser._subparsers._group_actions
        if self.arguments:
            parser = commands.choices[self.arguments[0]]
            parts = [f"```\n{parser.format_usage()}```", *map(_heading, parser._action_groups)]
        else:
            rows = [f"| [`{e.dest}`](#{e.dest}) | {e.help} |" for e in commands._choices_actions]
            parts = ["\n".join(["| Command | Use it to |", "|---|---|", *rows])]
        texts = [parser.description, *parts, parser.epilog]
        return self.parse_text_to_nodes("\n\n".join(filter(None, texts)))


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_directive("command-options", CommandOptions)
    return {"parallel_read_safe": True}
