"""Running one stage as a process: its arguments, its log, and errors without a traceback."""

import argparse
import io
import json
import os
import signal
import sys
import threading
import time
import traceback
from contextlib import redirect_stderr, suppress
from importlib import import_module
from pathlib import Path
from typing import TextIO

from gibbscert import lifeline
from gibbscert.artifacts.files import remove_leftovers
from gibbscert.errors import GibbscertError
from gibbscert.memory import ran_out, require_room_to_start
from gibbscert.stages.job import Job


class _Tee(io.TextIOBase):
    """Writes to the terminal and to a log. A log that cannot be written stops nothing."""

    def __init__(self, terminal: TextIO, log: Path) -> None:
        self.terminal, self.log = terminal, log
        with suppress(OSError):
            log.write_text("")

    def to_log(self, text: str) -> None:
        with suppress(OSError), self.log.open("a", encoding="utf-8") as file:
            file.write(text)

    def write(self, text: str) -> int:
        self.to_log(text)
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
    return os.pathsep.join(sorted({str(path.parents[path.stem == "__init__"]) for path in paths}))


def _end_with_parent() -> None:
    """If Snakemake alone is killed, checkpoint and stop, so that the next run finds no rival."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()


def main() -> int:
    parser = argparse.ArgumentParser(description="Run one job of the gibbscert workflow.")
    parser.add_argument("job", type=json.loads, help="stage, settings and code digest, as JSON")
    parser.add_argument("--inputs", type=Path, nargs="*", default=[])
    parser.add_argument("--outputs", type=Path, nargs="+", required=True)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=1)
    given = parser.parse_args()
    options = json.loads(os.environ.get("GIBBSCERT_OPTIONS", "{}"))
    settings, code = given.job["settings"], given.job["code"]
    job = Job(given.inputs, given.outputs, settings, code, given.threads, **options)
    _end_with_parent()
    lifeline.watch()
    started, tee = time.monotonic(), _Tee(sys.stderr, given.log)
    with redirect_stderr(tee):
        try:
            require_room_to_start()
            for output in job.outputs:
                remove_leftovers(output)
            import_module(f"gibbscert.stages.{given.job['stage']}").run(job)
        except GibbscertError as error:
            tee.write(f"Error: {error}\n")
            return 2
        except Exception as error:
            if ran_out(error):
                tee.write(
                    f"Error: out of memory for {job.output}. Use fewer rows or more memory.\n"
                )
                return 2
            traceback.print_exc()
            return 1
    elapsed = time.monotonic() - started
    tee.to_log(f"Imported from: {_import_folders()}\n")
    tee.to_log(f"Done in {elapsed:.1f} s ({time.process_time():.1f} s of CPU){_peak_memory()}.\n")
    return 0
