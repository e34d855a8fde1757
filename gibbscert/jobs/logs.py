"""Write a job's log: what it printed, why it failed, and what resources it took."""

import io
import os
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import TextIO

from gibbscert.base import events
from gibbscert.base.errors import GibbscertError, first_line
from gibbscert.base.memory import OUT_OF_MEMORY, ran_out


class _Tee(io.TextIOBase):
    """This stream writes to a log, and perhaps to a terminal. A failed write to the log is
    ignored.
    """

    def __init__(self, terminal: TextIO | None, log: Path) -> None:
        self.terminal, self.log = terminal, log
        with suppress(OSError):
            log.parent.mkdir(parents=True, exist_ok=True)
            log.write_text("")

    def to_log(self, text: str) -> None:
        with suppress(OSError), self.log.open("a", encoding="utf-8", errors="replace") as file:
            file.write(text)

    def write(self, text: str) -> int:
        """Write the text to the log and to any terminal, and ignore a failure of either."""
        self.to_log(text)
        if self.terminal:
            with suppress(OSError):
                self.terminal.write(text)
                self.terminal.flush()
        return len(text)


def _peak_memory() -> str:
    """Return this process's peak memory as a clause for the log, or "" if it is not known."""
    with suppress(OSError, StopIteration):
        lines = Path("/proc/self/status").read_text().splitlines()
        kilobytes = next(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))
        return f", peak memory {kilobytes / 1024:.0f} MB"
    return ""


def _import_folders() -> str:
    """Return the entries of sys.path that modules came from. They show whether a package leaked
    into the job's environment.
    """
    files = (
        vars(module).get("__file__")
        for name, module in list(sys.modules.items())
        if "." not in name and name not in ("gibbscert", "__main__", "__mp_main__") and module
    )
    paths = (Path(file) for file in files if file)
    modules = (path.parent if path.stem == "__init__" else path for path in paths)
    return os.pathsep.join(sorted({str(module.parent) for module in modules}))


def logged(work: Callable[[], object], log: Path, terminal: TextIO | None) -> Exception | None:
    """Run `work`, and return what it raised. An error with a known cause gets no traceback."""
    started, cpu_before, tee = time.monotonic(), time.process_time(), _Tee(terminal, log)
    with redirect_stderr(tee):
        try:
            work()
        except Exception as raised:
            known = isinstance(raised, GibbscertError)
            error = GibbscertError(OUT_OF_MEMORY) if not known and ran_out(raised) else raised
            if isinstance(error, GibbscertError):
                tee.write(f"Error: {error}\n")
            else:
                traceback.print_exc()
            return error
    elapsed, cpu = time.monotonic() - started, time.process_time() - cpu_before
    tee.to_log(f"Imported from: {_import_folders()}\n")
    tee.to_log(f"Done in {elapsed:.1f} s ({cpu:.1f} s of CPU){_peak_memory()}.\n")
    return None


def run_with_log(work: Callable[[], object], log: Path) -> None:
    """Run `work` with all that it prints going to `log`. Its events reach the listener too."""
    listener, terminal = events.listener(), sys.stderr

    def tell(event: events.Event) -> None:
        events.write_line(event)
        with redirect_stderr(terminal):
            listener(event)

    def into_the_log() -> None:
        with events.listening(tell), redirect_stdout(sys.stderr):
            work()

    error = logged(into_the_log, log, terminal=None)
    if isinstance(error, GibbscertError):
        raise GibbscertError(str(error))
    if error:
        raise GibbscertError(f"A job failed ({first_line(error)}). {log} has the details.")
