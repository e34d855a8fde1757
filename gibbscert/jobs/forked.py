"""A job in a fork of this process, which spares it the imports."""

import multiprocessing
import signal
import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from gibbscert.base import events
from gibbscert.base.errors import GibbscertError, first_line
from gibbscert.jobs import lifeline
from gibbscert.jobs.logs import logged


def _run(work: Callable[[], object], log: Path, line: Connection) -> None:
    """The parent alone answers the terminal's signals, and stops a job with SIGTERM."""
    for number in lifeline.ENDINGS:
        signal.signal(number, signal.SIG_DFL if number == signal.SIGTERM else signal.SIG_IGN)
    lifeline.watch()

    def send(message: object) -> None:
        with suppress(OSError):  # the parent may have died
            line.send(message)

    def tell(event: events.Event) -> None:
        events.write_line(event)
        send(event)

    def into_the_log() -> None:
        with events.listening(tell), redirect_stdout(sys.stderr):
            work()

    error = logged(into_the_log, log, terminal=None)
    if error and not isinstance(error, GibbscertError):
        error = GibbscertError(f"A job failed ({first_line(error)}). {log} has the details.")
    if error:
        send(GibbscertError(str(error)))
        sys.exit(2)


class Forked:
    """Its events and its error come through `line`, which needs no disk."""

    def __init__(self, work: Callable[[], object], log: Path) -> None:
        forking, self._log = multiprocessing.get_context("fork"), log
        self.line, theirs = forking.Pipe(duplex=False)

        def run() -> None:
            self.line.close()
            _run(work, log, theirs)

        self._process = forking.Process(target=run)
        with theirs:
            self._process.start()
        self.waitables = self.line, self._process.sentinel

    def poll(self) -> bool:
        """Pass its events on, and raise its error. True once it has succeeded."""
        ended = not self._process.is_alive()
        with suppress(EOFError):
            while self.line.poll():
                if isinstance(message := self.line.recv(), GibbscertError):
                    raise message
                events.emit(message)
        if ended and (status := self._process.exitcode):
            how = f"was killed by signal {-status}" if status < 0 else f"ended with {status}"
            raise GibbscertError(
                f"A job {how}, perhaps for lack of memory; see {self._log}. Run the command again."
            )
        return ended

    def stop(self) -> None:
        """A long job saves a checkpoint first."""
        self.line.close()
        self._process.terminate()

    def wait(self) -> None:
        self._process.join()
