"""Running the workflow for `gibbscert certify`, and showing what its jobs report."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tqdm import tqdm

from gibbscert.base.errors import GibbscertError, StaleInputError
from gibbscert.runtime import lifeline

SHOWN_LINES = 40  # of Snakemake's own output, if it fails with no error from a job


class _Bars(ExitStack):
    """One for each running job. Where there is no terminal, the jobs' own lines stand in."""

    def __init__(self) -> None:
        super().__init__()
        self._bars: dict[str, Any] = {}

    def show(self, label: str, done: int, total: int, line: str) -> None:
        if not sys.stderr.isatty():
            print(line, end="", file=sys.stderr, flush=True)
            return
        if label not in self._bars:
            bar = tqdm(desc=Path(label).stem, total=total, initial=done, leave=False, unit="step")
            self._bars[label] = self.enter_context(bar)
        self._bars[label].update(done - self._bars[label].n)
        if done == total:
            self._bars.pop(label).close()


def _shown(event: dict[str, Any], bars: _Bars) -> GibbscertError | None:
    """An error is returned, and not shown."""
    match event.pop("kind"):
        case "progress":
            bars.show(**event)
        case "notice":
            tqdm.write(event["text"], file=sys.stderr)
        case "error":
            return (StaleInputError if event["stale"] else GibbscertError)(event["text"])
    return None


def run_and_listen(command: Sequence[str], environment: Mapping[str, str], **options: Any) -> None:
    """Raises the first error that a job reports."""
    environment, errors = {**os.environ, **environment}, []
    with open(os.memfd_create("output"), "r+b") as printed, _Bars() as bars:
        streams = {"stdout": printed, "stderr": printed, **options}
        with lifeline.supervised(command, environment, listen=True, **streams) as (process, line):
            while message := line.recv(1 << 17):
                if error := _shown(json.loads(message), bars):
                    errors.append(error)
        if process.returncode:
            printed.seek(0)
            tail = b"".join(printed.readlines()[-SHOWN_LINES:]).decode(errors="replace")
            raise errors[0] if errors else GibbscertError(f"The workflow failed:\n{tail}")
