"""What a job tells the command that started it: progress, notices and errors, as JSON.

The command gives its jobs a socket as their standard input, and names it in `VARIABLE`. So a
message needs no disk, which may be full. Without that socket nobody listens.
"""

import json
import os
import sys
from contextlib import suppress
from typing import Any

from gibbscert.base.errors import GibbscertError, StaleInputError

VARIABLE = "GIBBSCERT_EVENTS"
MOST_CHARACTERS = 8000  # of a text, so that it fits one message


def identity(descriptor: int) -> str:
    status = os.fstat(descriptor)
    return f"{status.st_dev}.{status.st_ino}"


def names_standard_input(variable: str) -> bool:
    """A job on a cluster inherits the variable, but not the socket."""
    with suppress(OSError):
        return os.environ.get(variable) == identity(0)
    return False


def emit(kind: str, **fields: Any) -> None:
    if names_standard_input(VARIABLE):
        with suppress(OSError):  # the command may have died
            os.write(0, json.dumps({"kind": kind, **fields}).encode())


def notify(text: str) -> None:
    """For the user, and for the job's log."""
    sys.stderr.write(f"{text}\n")
    emit("notice", text=text[:MOST_CHARACTERS])


def report(error: GibbscertError) -> None:
    emit("error", text=str(error)[:MOST_CHARACTERS], stale=isinstance(error, StaleInputError))
    print(f"Error: {error}", file=sys.stderr, flush=True)
