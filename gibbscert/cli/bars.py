"""Show the progress of the command's jobs."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tqdm import tqdm

from gibbscert.base import events
from gibbscert.report.wording import printable


class _Bar(tqdm):
    monitor_interval = 0  # start no thread, since the hold-out model may be trained in a fork


class Bars(ExitStack):
    """Shows a bar for each running job, or the jobs' own lines if there is no terminal."""

    def __init__(self) -> None:
        super().__init__()
        self._bars: dict[str, Any] = {}

    def show(self, event: events.Event) -> None:
        if isinstance(event, events.Advance) and sys.stderr.isatty():
            self._advance(event)
        elif event.line:
            _Bar.write(printable(event.line), file=sys.stderr)

    def _advance(self, event: events.Advance) -> None:
        """Move a job's progress bar, which opens at its first event and closes at its last step."""
        label, done, total, _ = event
        if label not in self._bars:
            bar = _Bar(desc=Path(label).stem, total=total, initial=done, leave=False, unit="step")
            self._bars[label] = self.enter_context(bar)
        self._bars[label].update(done - self._bars[label].n)
        if done == total:
            self._bars.pop(label).close()
