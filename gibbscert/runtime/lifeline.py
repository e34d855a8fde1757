"""Jobs that stop when the command that started them does, however it ends.

The command holds the writing end of a pipe, and its jobs inherit the other as their standard input.
When that closes, each sends itself SIGTERM, and so saves a checkpoint and stops.
"""

import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

VARIABLE = "GIBBSCERT_LIFELINE"
ENDINGS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


def _identity(descriptor: int) -> str:
    """A job on a cluster inherits the variable but not the pipe, and must not take its own
    standard input for it."""
    status = os.fstat(descriptor)
    return f"{status.st_dev}.{status.st_ino}"


def watch() -> None:
    """In a job."""

    def wait() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    with suppress(OSError):
        if os.environ.get(VARIABLE) == _identity(0):
            threading.Thread(target=wait, daemon=True).start()


@contextmanager
def supervised(
    command: Sequence[str], environment: Mapping[str, str], **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Run Snakemake. After a signal, wait for its jobs to stop, then exit as that signal would."""
    reading, writing = os.pipe()
    received: list[int] = []
    with ExitStack() as stack:
        line = stack.enter_context(os.fdopen(writing, "wb"))
        environment = {**environment, VARIABLE: _identity(reading)}
        process = subprocess.Popen(command, stdin=reading, env=environment, **options)
        os.close(reading)

        def stop(number: int, _: object) -> None:
            received.append(number)
            line.close()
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
                line.close()
                raise
    if received:
        raise SystemExit(128 + received[0])
