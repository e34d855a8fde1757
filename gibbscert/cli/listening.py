"""Running the workflow for `gibbscert certify`, and showing what its jobs report."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TextIO

from tqdm import tqdm

from gibbscert.base import events
from gibbscert.base.errors import GibbscertError, StaleInputError
from gibbscert.runtime import lifeline

SHOWN_LINES = 40  # of Snakemake's own output, if it fails with no error from a job


def _events(file: TextIO, process: subprocess.Popen[bytes]) -> Iterator[dict[str, Any]]:
    unfinished, running = "", True
    while running:
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.1)
            running = False
        *lines, unfinished = (unfinished + file.read()).split("\n")
        yield from map(json.loads, lines)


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


def run_and_listen(
    command: Sequence[str], environment: Mapping[str, str], scratch: Path, **options: Any
) -> None:
    """Raises the first error that a job reports. `scratch` is a folder for two files."""
    reports, printed = scratch.absolute() / "events.jsonl", scratch / "snakemake.log"
    reports.write_text("")
    environment, errors = {**os.environ, **environment, events.VARIABLE: str(reports)}, []
    with (
        printed.open("wb") as log,
        reports.open(encoding="ascii") as file,
        _Bars() as bars,
        lifeline.supervised(command, environment, stdout=log, stderr=log, **options) as process,
    ):
        for event in _events(file, process):
            match event.pop("kind"):
                case "progress":
                    bars.show(**event)
                case "notice":
                    tqdm.write(event["text"], file=sys.stderr)
                case "error":
                    kind = StaleInputError if event["stale"] else GibbscertError
                    errors.append(kind(event["text"]))
    if process.returncode:
        tail = "\n".join(printed.read_text("utf-8", "replace").splitlines()[-SHOWN_LINES:])
        raise errors[0] if errors else GibbscertError(f"The workflow failed:\n{tail}")
