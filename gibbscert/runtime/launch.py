"""Running one stage as a process: its arguments, its log, and errors without a traceback."""

import argparse
import gc
import io
import json
import os
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, TextIO, get_args, get_origin, get_type_hints

from gibbscert.artifacts.files import remove_leftovers
from gibbscert.base import events
from gibbscert.base.errors import GibbscertError
from gibbscert.base.memory import OUT_OF_MEMORY, ran_out
from gibbscert.runtime import lifeline
from gibbscert.runtime.job import Job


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
    modules = (path.parent if path.stem == "__init__" else path for path in paths)
    return os.pathsep.join(sorted({str(module.parent) for module in modules}))


def _imported(script: str) -> ModuleType:
    """Imports make objects that last. Searching them for garbage, then and at exit, would take a
    third of a short job's time."""
    gc.disable()
    try:
        return import_module(script)
    finally:
        gc.freeze()
        gc.enable()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("script", help="the stage's module; each of its inputs is one more option")
    parser.add_argument("--outputs", type=Path, nargs="+", required=True)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--settings", required=True, help="its slice of the config, as JSON")
    parser.add_argument("--code", required=True, help="the digest of its code")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--site", type=json.loads, default={}, help="device, data_dir and so on")
    return parser


def _job(
    run: Callable[..., None], given: argparse.Namespace, files: Sequence[str]
) -> Job[Any, Any]:
    """Of the types that the stage's `run` asks for."""
    inputs, settings = get_args(get_type_hints(run)["job"])
    parser = argparse.ArgumentParser(given.script)
    for name, field in inputs.model_fields.items():
        parser.add_argument(f"--{name}", nargs="*" if get_origin(field.annotation) is list else "?")
    return Job(
        inputs=inputs(**vars(parser.parse_args(files))),
        outputs=given.outputs,
        settings=settings.model_validate_json(given.settings),
        code=given.code,
        threads=given.threads,
        **given.site,
    )


def main(arguments: Sequence[str]) -> int:
    given, files = _parser().parse_known_args(arguments)
    lifeline.watch()
    started, tee = time.monotonic(), _Tee(sys.stderr, given.log)
    with redirect_stderr(tee):
        try:
            for output in given.outputs:
                remove_leftovers(output)
            run = _imported(given.script).run
            run(_job(run, given, files))
        except GibbscertError as error:
            events.report(error)
            return 2
        except Exception as error:
            if ran_out(error):
                events.report(GibbscertError(OUT_OF_MEMORY))
                return 2
            traceback.print_exc()
            return 1
    elapsed = time.monotonic() - started
    tee.to_log(f"Imported from: {_import_folders()}\n")
    tee.to_log(f"Done in {elapsed:.1f} s ({time.process_time():.1f} s of CPU){_peak_memory()}.\n")
    return 0
