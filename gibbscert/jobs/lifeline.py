"""Stop the jobs when their run ends, however it ends.

`gibbscert run` holds one end of a socket, and its jobs inherit the other as their standard input.
When that closes, or a job's parent dies, the job sends itself SIGTERM, and so saves a checkpoint
and stops. A worker process of the `certify` command ends with its parent in the same way.
"""

import multiprocessing
import os
import select
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.queues import SimpleQueue
from typing import Any

from gibbscert.base import events
from gibbscert.base.errors import GibbscertError
from gibbscert.jobs.cards import visible_cards

VARIABLE = "GIBBSCERT_LIFELINE"
ENDINGS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


def _identity(descriptor: int) -> str:
    status = os.fstat(descriptor)
    return f"{status.st_dev}.{status.st_ino}"


def _has_the_socket() -> bool:
    """Return whether the standard input is the run's socket. A job on a cluster inherits the
    environment variable, but not the socket.
    """
    with suppress(OSError):
        return os.environ.get(VARIABLE) == _identity(0)
    return False


def watch() -> None:
    """Make this process send itself SIGTERM when its parent or its run has ended."""
    parent, line = os.getppid(), [0] if _has_the_socket() else []

    def wait() -> None:
        """Send this process SIGTERM every second, once its parent or its run has ended."""
        while os.getppid() == parent and not select.select(line, [], [], 0.2)[0]:
            pass
        while True:  # a pool's worker outlives the job that the first signal stops
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(1)

    threading.Thread(target=wait, daemon=True).start()


def start_worker() -> None:
    """Leave the terminal's signals to the parent, and end with the parent or at its SIGTERM."""
    for number in ENDINGS:
        signal.signal(number, signal.SIG_DFL if number == signal.SIGTERM else signal.SIG_IGN)
    watch()


def _start_reporting(queue: "SimpleQueue[events.Event]") -> None:
    start_worker()
    events.listen(queue.put)


@contextmanager
def beside(work: Callable[[], object]) -> Iterator[None]:
    """Run `work` in a second process during the block, pass its events on, and wait for it.

    If the block raises, the work is stopped. A thread would not do, since PyTorch's random state
    and its switches for precision belong to the whole process.
    """
    # A fork spares the imports, but cannot use CUDA once its parent has.
    context = multiprocessing.get_context("spawn" if visible_cards() else "fork")
    queue, listener = context.SimpleQueue(), events.listener()

    def pass_on(*own: events.Event) -> None:
        while not queue.empty():
            listener(queue.get())
        for event in own:
            listener(event)

    def finish() -> None:
        while futures.wait([task], timeout=0.2).not_done:
            pass_on()
        pass_on()

    try:
        with futures.ProcessPoolExecutor(1, context, _start_reporting, (queue,)) as pool:
            worker, task = pool.submit(os.getpid), pool.submit(work)
            try:
                with events.listening(pass_on):
                    yield
                finish()
            except BaseException:
                with suppress(futures.BrokenExecutor, ProcessLookupError):
                    os.kill(worker.result(), signal.SIGTERM)
                finish()
                raise
            task.result()
    except futures.BrokenExecutor:
        raise GibbscertError(
            "A job was killed, perhaps for lack of memory. Run the command again, with --cores 1."
        ) from None


@contextmanager
def _on_endings(handler: Callable[[int, Any], None]) -> Iterator[None]:
    """Call `handler` at SIGTERM, a hang-up or Ctrl-C within this context, on the main thread."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in ENDINGS:
                if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                    stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


@contextmanager
def ending_by_exception() -> Iterator[None]:
    """Treat Ctrl-C and a hang-up as SIGTERM, at which a long job saves a checkpoint, and leave the
    block by SystemExit with the status of the first signal."""
    received: list[int] = []

    def end(number: int, _: object) -> None:
        received.append(number)
        if number == signal.SIGTERM:
            raise SystemExit(128 + number)
        signal.raise_signal(signal.SIGTERM)

    try:
        with _on_endings(end):
            yield
    except SystemExit:
        if received:
            raise SystemExit(128 + received[0]) from None
        raise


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
