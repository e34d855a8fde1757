"""Jobs that stop when their run does, however it ends.

`gibbscert run` holds one end of a socket, and its jobs inherit the other as their standard input.
When that closes, or a job's parent dies, the job sends itself SIGTERM, and so saves a checkpoint
and stops.
"""

import os
import select
import signal
import socket
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

VARIABLE = "GIBBSCERT_LIFELINE"
ENDINGS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


def _identity(descriptor: int) -> str:
    status = os.fstat(descriptor)
    return f"{status.st_dev}.{status.st_ino}"


def _has_the_socket() -> bool:
    """A job on a cluster inherits the variable, but not the socket."""
    with suppress(OSError):
        return os.environ.get(VARIABLE) == _identity(0)
    return False


def watch() -> None:
    """In a job."""
    parent, line = os.getppid(), [0] if _has_the_socket() else []

    def wait() -> None:
        while os.getppid() == parent and not select.select(line, [], [], 0.2)[0]:
            pass
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=wait, daemon=True).start()


@contextmanager
def _on_endings(handler: Callable[[int, Any], None]) -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in ENDINGS:
                if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                    stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


def ending_by_exception() -> AbstractContextManager[None]:
    """So that whoever runs jobs can stop them first."""

    def end(number: int, _: object) -> None:
        raise SystemExit(128 + number)

    return _on_endings(end)


def supervise(command: Sequence[str]) -> int:
    """Run Snakemake. After a signal, wait for it to stop, then exit as that signal would."""
    line, theirs = socket.socketpair()
    received: list[int] = []
    with theirs:
        environment = {**os.environ, VARIABLE: _identity(theirs.fileno())}
        process = subprocess.Popen(command, stdin=theirs.fileno(), env=environment)

    def stop(number: int, _: object) -> None:
        received.append(number)
        line.shutdown(socket.SHUT_WR)
        # Snakemake cancels cluster jobs on SIGINT, and starts no more jobs after SIGTERM.
        process.send_signal(signal.SIGINT if number == signal.SIGINT else signal.SIGTERM)

    with line, _on_endings(stop):
        status = process.wait()
    return 128 + received[0] if received else status
