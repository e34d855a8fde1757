"""What a job tells the command that started it: progress, notices and errors, as lines of JSON.

The command names a file in `VARIABLE`, and every job appends to it. Without one nobody listens.
"""

import json
import os
import sys
from contextlib import suppress
from typing import Any

from gibbscert.base.errors import GibbscertError, StaleInputError

VARIABLE = "GIBBSCERT_EVENTS"


def emit(kind: str, **fields: Any) -> None:
    if path := os.environ.get(VARIABLE):
        with suppress(OSError), open(path, "a", encoding="ascii") as file:
            file.write(json.dumps({"kind": kind, **fields}) + "\n")


def notify(text: str) -> None:
    """For the user, and for the job's log."""
    sys.stderr.write(f"{text}\n")
    emit("notice", text=text)


def report(error: GibbscertError) -> None:
    print(f"Error: {error}", file=sys.stderr, flush=True)
    emit("error", text=str(error), stale=isinstance(error, StaleInputError))
