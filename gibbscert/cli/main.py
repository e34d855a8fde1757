"""Arguments of the `gibbscert` command. Each command imports what it needs when it runs."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from gibbscert import __version__
from gibbscert.errors import GibbscertError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("gibbscert", description="Risk certificates for networks.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    verify = commands.add_parser("verify", help="recompute an annealed certificate from its files")
    verify.add_argument("folder", type=Path, help="results/<experiment>, or certify's --out folder")
    plan = commands.add_parser("plan", help="print the time and disk that each target would take")
    plan.add_argument("experiments", nargs="*", help="default: those in the config's `run`")
    plan.add_argument(
        "--configfile", "--configfiles", type=Path, nargs="+", default=[], action="extend"
    )
    plan.add_argument("--config", nargs="+", default=[], action="extend", metavar="KEY=VALUE")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        given = _parser().parse_args(arguments)
        return int(import_module(f"gibbscert.cli.{given.command}").main(given))
    except GibbscertError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
