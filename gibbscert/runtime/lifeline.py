"""Jobs that stop when their run does, however it ends.

The command holds one end of a socket, and its jobs inherit the other as their standard input. When
that closes, or Snakemake dies, each job sends itself SIGTERM, and so saves a checkpoint and stops.
"""

import os
import select
import signal
import socket
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from gibbscert.base import events

VARIABLE = "GIBBSCERT_LIFELINE"
ENDINGS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


def watch() -> None:
    """In a job."""
    parent, line = os.getppid(), [0] if events.names_standard_input(VARIABLE) else []

    def wait() -> None:
        while os.getppid() == parent and not select.select(line, [], [], 0.2)[0]:
            pass
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=wait, daemon=True).start()


@contextmanager
def supervised(
    command: Sequence[str], environment: Mapping[str, str], *, listen: bool = False, **options: Any
) -> Iterator[tuple[subprocess.Popen[bytes], socket.socket]]:
    """Run Snakemake. After a signal, wait for its jobs to stop, then exit as that signal would.
    With `listen`, the jobs' events must be read from the socket."""
    line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    variables = [VARIABLE, events.VARIABLE] if listen else [VARIABLE]
    received: list[int] = []
    with line, ExitStack() as stack:
        with theirs:
            named = dict.fromkeys(variables, events.identity(theirs.fileno()))
            process = subprocess.Popen(
                command, stdin=theirs.fileno(), env={**environment, **named}, **options
            )

        def stop(number: int, _: object) -> None:
            received.append(number)
            line.shutdown(socket.SHUT_WR)
            # Snakemake cancels cluster jobs on SIGINT, and starts no more jobs after SIGTERM.
            process.send_signal(signal.SIGINT if number == signal.SIGINT else signal.SIGTERM)

        if threading.current_thread() is threading.main_thread():
            for number in ENDINGS:
                if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                    stack.callback(signal.signal, number, signal.signal(number, stop))
        with process:
            try:
                yield process, line
            except BaseException:
                line.shutdown(socket.SHUT_RDWR)
                raise
    if received:
        raise SystemExit(128 + received[0])
