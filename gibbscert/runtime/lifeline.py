"""Jobs that stop when their run does, however it ends.

A run holds the lock that `VARIABLE` names: the `gibbscert` command if there is one, and otherwise
Snakemake. Each local job waits for that lock, and then sends itself SIGTERM, on which it saves a
checkpoint and stops.
"""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

VARIABLE = "GIBBSCERT_LIFELINE"
ENDINGS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


def tie_jobs(lock: Path | None) -> None:
    """In Snakemake, with the lock that it holds. One that a scheduler has started holds none, and
    its jobs are the scheduler's to stop."""
    if lock:
        os.environ.setdefault(VARIABLE, str(lock))
    else:
        os.environ.pop(VARIABLE, None)


def watch() -> None:
    """In a job."""

    def wait(file: str) -> None:
        with FileLock(file, poll_interval=0.2):
            pass
        os.kill(os.getpid(), signal.SIGTERM)

    if file := os.environ.get(VARIABLE):
        threading.Thread(target=wait, args=[file], daemon=True).start()


@contextmanager
def supervised(
    command: Sequence[str], environment: Mapping[str, str], **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Run Snakemake. After a signal, wait for its jobs to stop, then exit as that signal would."""
    received: list[int] = []
    with ExitStack() as stack:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gibbscert-")), "run")
        line = stack.enter_context(FileLock(file))
        process = subprocess.Popen(command, env={**environment, VARIABLE: str(file)}, **options)

        def stop(number: int, _: object) -> None:
            received.append(number)
            line.release()
            # Snakemake cancels cluster jobs on SIGINT, and starts no more jobs after SIGTERM.
            process.send_signal(signal.SIGINT if number == signal.SIGINT else signal.SIGTERM)

        if threading.current_thread() is threading.main_thread():
            for number in ENDINGS:
                if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                    stack.callback(signal.signal, number, signal.signal(number, stop))
        with process:
            try:
                yield process
            except BaseException:
                line.release()
                raise
    if received:
        raise SystemExit(128 + received[0])
