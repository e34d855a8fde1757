"""A job's log: what it printed, why it failed, and what it took."""

import io
import os
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, suppress
from pathlib import Path
from typing import TextIO

from gibbscert.base.errors import GibbscertError
from gibbscert.base.memory import OUT_OF_MEMORY, ran_out


class _Tee(io.TextIOBase):
    """Writes to a log, and perhaps to a terminal. A log that cannot be written stops nothing."""

    def __init__(self, terminal: TextIO | None, log: Path) -> None:
        self.terminal, self.log = terminal, log
        with suppress(OSError):
            log.parent.mkdir(parents=True, exist_ok=True)
            log.write_text("")

    def to_log(self, text: str) -> None:
        with suppress(OSError), self.log.open("a", encoding="utf-8", errors="replace") as file:
            file.write(text)

    def write(self, text: str) -> int:
        self.to_log(text)
        if self.terminal:
            with suppress(OSError):
                self.terminal.write(text)
                self.terminal.flush()
        return len(text)


def _peak_memory() -> str:
    with suppress(OSError, StopIteration):
        lines = Path("/proc/self/status").read_text().splitlines()
        kilobytes = next(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))
        return f", peak memory {kilobytes / 1024:.0f} MB"
    return ""


def _import_folders() -> str:
    """The entries of sys.path that modules came from, which shows a leak into an environment."""
    files = (
        vars(module).get("__file__")
        for name, module in list(sys.modules.items())
        if "." not in name and name not in ("gibbscert", "__main__", "__mp_main__") and module
    )
    paths = (Path(file) for file in files if file)
    modules = (path.parent if path.stem == "__init__" else path for path in paths)
    return os.pathsep.join(sorted({str(module.parent) for module in modules}))


def logged(work: Callable[[], object], log: Path, terminal: TextIO | None) -> Exception | None:
    """Returns what `work` raised. An error with a known cause is logged without a traceback."""
    started, tee = time.monotonic(), _Tee(terminal, log)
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
    elapsed = time.monotonic() - started
    tee.to_log(f"Imported from: {_import_folders()}\n")
    tee.to_log(f"Done in {elapsed:.1f} s ({time.process_time():.1f} s of CPU){_peak_memory()}.\n")
    return None
