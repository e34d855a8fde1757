"""Carry out a request that is made from Python, with its folder, its warnings and its result."""

import inspect
import os
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import torch

from gibbscert.api.result import Certification, folder_for
from gibbscert.base import events
from gibbscert.base.errors import GibbscertError
from gibbscert.config.resolve import Run
from gibbscert.methods.shared.spec import Combine
from gibbscert.nn.delivery.loading import load
from gibbscert.nn.usermodules.stored_prior import Own
from gibbscert.report.wording import shortfalls
from gibbscert.run import handover, ownership, tries
from gibbscert.run.pipeline import FINISHED_JOBS, jobs_for
from gibbscert.run.requests import NAME, CertifyRequest, RowSource, carried_out


@dataclass
class _CallFolder:
    """The folder of a call from Python, which is laid out as one experiment's results are."""

    path: Path

    def require_safe_to_overwrite(self, run: Run) -> None:
        """Raise an error if the run would overwrite results of the command or the workflow, or a
        file that gibbscert did not write."""
        folder, mend = self.path, "Use another `out`."
        of_others = (ownership.COMMANDS_CONFIG, "logs/data.log", FINISHED_JOBS)
        foreign = (folder / "certificate.json").exists() and not (folder / "data.h5").exists()
        if foreign or any((folder / name).exists() for name in of_others):
            raise GibbscertError(
                f"{folder} holds results of the `gibbscert` command or of the workflow, which this "
                f"would overwrite. {mend}"
            )
        stages = jobs_for(run, NAME, Combine.at()).values()
        outputs = [each.format(**stage.wildcards) for stage in stages for each in stage.outputs]
        ownership.require_artifacts(folder, [*outputs, tries.EARLIER_RUNS_FILE], mend)

    @contextmanager
    def replacing(self, run: Run) -> Iterator[Path]:
        with handover.working_beside(self.path) as work:
            yield work
        handover.remove_other_certificates(self.path, run)


def warning_once() -> Callable[[str], None]:
    """Return a function that gives each warning once, at the line of the user's own call."""
    given = set[str]()

    def warn(text: str) -> None:
        """Warn with this text unless that was done already, and blame the user's own line."""
        stack = traceback.walk_stack(inspect.currentframe())
        callers = (frame.f_globals.get("__name__", "") for frame, _ in stack)
        inner = takewhile(lambda name: name.startswith(("gibbscert.", "contextlib")), callers)
        if text not in given:
            given.add(text)
            warnings.warn(text, stacklevel=1 + len(list(inner)))

    return warn


def _progress(verbose: bool, hidden: str) -> events.Listener:
    """Return a listener that passes on the jobs' lines, if `verbose`, without the text `hidden`."""
    outer = events.listener()

    def show(event: events.Event) -> None:
        if verbose:
            outer(event._replace(line=event.line.replace(hidden, "")))

    return show


def certified(
    run: Run,
    rows: RowSource,
    options: Mapping[str, Any],
    warn: Callable[[str], None],
    *,
    out: str | os.PathLike[str] | None = None,
    verbose: bool = True,
) -> Certification:
    """Carry out a request, and return its result. `options` are the optional fields of `Job`.

    Without `out`, the files lie in a private folder for as long as the result lives.
    """
    own = Own(options.get("module"), options.get("prior_map"))
    options = {**options, "threads": torch.get_num_threads()}
    with folder_for(out) as files:
        folder = _CallFolder(files.path if out is None else Path(out))
        progress = _progress(verbose, f"{files.path}{os.sep}" if out is None else "")
        request = CertifyRequest(run, rows, folder, options)
        with events.listening(progress), carried_out(request, warn) as certificate:
            network = load(folder.path, own.module)
        for warning in (*certificate["warnings"], *shortfalls(certificate)):
            warn(warning)
    return Certification(certificate, network, files, own)
