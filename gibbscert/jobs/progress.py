"""Run the loop of a long job, and report its progress as events and as lines of text."""

import time
from collections.abc import Callable
from typing import Any

from gibbscert.base import events
from gibbscert.jobs.checkpoints import Checkpoint, Snapshot
from gibbscert.jobs.job import Job

FIRST_SECONDS, LATER_SECONDS = 3.0, 20.0  # before the first line of text, and between lines
EVENT_SECONDS = 0.5


def duration(seconds: float) -> str:
    for unit, size, most in (("s", 1, 120), ("min", 60, 120), ("h", 3600, 48)):
        if seconds < size * most:
            return f"{seconds / size:.{int(unit == 'h')}f} {unit}"
    return f"{seconds / 86400:.0f} days"


class Progress:
    """This reports how many of a job's `total` steps are done, and estimates the time left."""

    def __init__(self, label: str, total: int, done: int = 0) -> None:
        self.label, self.total, self.first = label, total, done
        self.started = self.event_due = time.monotonic()
        self.line_due = self.started + FIRST_SECONDS

    def update(self, done: int) -> None:
        """Report that `done` steps are finished, unless the last report was too recent."""
        now, line = time.monotonic(), ""
        if now >= self.line_due and self.first < done < self.total:
            left = duration((now - self.started) * (self.total - done) / (done - self.first))
            line = f"{self.label}: {done}/{self.total} ({done / self.total:.0%}), {left} left"
            self.line_due = now + LATER_SECONDS
        if line or now >= self.event_due or done == self.total:
            events.emit(events.Advance(self.label, done, self.total, line))
            self.event_due = now + EVENT_SECONDS


def run_steps(
    job: Job[Any, Any],
    checkpoint: Checkpoint,
    snapshot: Snapshot,
    steps: range,
    advance: Callable[[], object],
) -> None:
    """Call `advance` once for each step, show progress, and save a checkpoint when one is due."""
    progress = Progress(str(job.output), steps.stop, steps.start)
    with checkpoint.deferring_sigterm():
        for index in steps:
            advance()
            checkpoint.save_if_due(snapshot)
            progress.update(index + 1)
        checkpoint.save(snapshot)
