"""The loop of every long job: step, show progress, save when it is time."""

from collections.abc import Callable
from typing import Any

from gibbscert.jobs.checkpoints import Checkpoint, Snapshot
from gibbscert.jobs.job import Job
from gibbscert.jobs.progress import Progress


def run_steps(
    job: Job[Any, Any],
    checkpoint: Checkpoint,
    snapshot: Snapshot,
    steps: range,
    advance: Callable[[], object],
) -> None:
    progress = Progress(str(job.output), steps.stop, steps.start)
    with checkpoint.deferring_sigterm():
        for index in steps:
            advance()
            checkpoint.save_if_due(snapshot)
            progress.update(index + 1)
        checkpoint.save(snapshot)
