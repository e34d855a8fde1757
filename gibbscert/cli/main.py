"""Run the command that the arguments name, and turn its errors into exit statuses.

A command's module is imported only when it runs, so that `--help` answers at once.
"""

import errno
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import cast

from gibbscert.base.errors import GibbscertError
from gibbscert.base.imports import imported
from gibbscert.base.memory import OUT_OF_MEMORY, ran_out
from gibbscert.cli.arguments import command_parser

_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _prepare_output() -> None:
    """Make the standard output buffered and UTF-8, so that any text is written whole."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        if isinstance(sys.stdout.buffer, io.FileIO):  # an unbuffered write may be cut short
            sys.stdout = open(sys.stdout.fileno(), "w", 1, closefd=False)  # noqa: SIM115
        cast(io.TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8", errors="backslashreplace")


def _discard_output() -> None:
    """Discard the standard output, which Python would try to flush again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _command(arguments: Sequence[str]) -> int:
    """Parse the arguments, run the command that they name, and return its exit status."""
    asks_for_help = arguments[1:] in (["-h"], ["--help"])
    if arguments[:1] == ["run"] and not asks_for_help:  # Snakemake parses its own options
        return int(import_module("gibbscert.cli.run").main(arguments[1:]))
    given = command_parser().parse_args(arguments)
    if given.command == "snakefile":
        print(import_module("gibbscert.cli.run").snakefile())
        return 0
    return int(imported(f"gibbscert.cli.{given.command}").main(given))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `gibbscert` and return its exit status. A known error is printed without a traceback."""
    _prepare_output()
    try:
        status = _command(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
        return status
    except GibbscertError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        _discard_output()
        return 141
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _NO_SPACE:
            print(f"Error: the output is cut short ({error.strerror}).", file=sys.stderr)
            _discard_output()
            return 2
        if not ran_out(error):
            raise
        print(f"Error: {OUT_OF_MEMORY}", file=sys.stderr)
        return 2
