"""Replace a folder's result so that a failed or killed run leaves the earlier one whole."""

import os
import shutil
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from gibbscert.base.files import cannot_write
from gibbscert.base.user_files import is_artifact, replacing_in_place
from gibbscert.certificate.folders import EARLIER, LATEST, evidence_of
from gibbscert.certificate.schema import network_kind
from gibbscert.config.methods import METHODS
from gibbscert.config.resolve import Run

UNFINISHED = ".unfinished"


def _link_or_copy(source: str, target: str) -> None:
    """Make a hard link if possible. It keeps the content, since files are never rewritten."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Make Ctrl-C and SIGTERM wait for the few renames that put a result in place."""
    in_main = threading.current_thread() is threading.main_thread()
    endings = [signal.SIGINT, signal.SIGTERM] if in_main else []
    received: list[int] = []
    before = {
        each: signal.signal(each, lambda number, _: received.append(number)) for each in endings
    }
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
        for number in received:
            signal.raise_signal(number)


def keep_earlier(folder: Path) -> None:
    """Set aside what the command's last result rests on, before a workflow replaces any of it."""
    earlier, part = folder / EARLIER, folder / f"{EARLIER}.part"
    if evidence_of(folder) == earlier or not (folder / "certificate.json").is_file():
        return
    for stale in (earlier, part):
        shutil.rmtree(stale, ignore_errors=True)
    if (folder / LATEST).is_dir():
        unneeded = shutil.ignore_patterns("checkpoints", "logs")
        try:
            shutil.copytree(folder / LATEST, part, ignore=unneeded, copy_function=_link_or_copy)
            part.rename(earlier)
        except OSError as error:
            raise cannot_write(earlier, error) from None


def replace_results(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Write each content under its name in `folder`. All are written before any takes its place."""
    with _uninterrupted(), ExitStack() as stack:
        for name, content in contents.items():
            with stack.enter_context(replacing_in_place(folder / name)).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
    shutil.rmtree(folder / EARLIER, ignore_errors=True)


@contextmanager
def working_beside(folder: Path) -> Iterator[Path]:
    """Yield the folder to compute a result in. If `folder` holds a result already, it is a
    subfolder whose files take their places at the end."""
    if not (folder / "certificate.json").is_file():
        yield folder
        return
    work, checkpoints = folder / UNFINISHED, "checkpoints"
    work.mkdir(exist_ok=True)
    for stale in [
        file for file in work.rglob("*.*") if checkpoints not in file.relative_to(work).parts
    ]:
        stale.unlink()
    if (folder / checkpoints / "chains").is_dir() and not (work / checkpoints / "chains").exists():
        os.renames(folder / checkpoints / "chains", work / checkpoints / "chains")
    yield work
    with _uninterrupted():
        for file in filter(Path.is_file, sorted(work.rglob("*"))):
            target = folder / file.relative_to(work)
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists():
                shutil.copymode(target, file)
            shutil.move(file, target.resolve())
        shutil.rmtree(work)


def remove_other_certificates(folder: Path, run: Run) -> None:
    """Remove the certificates of methods that only an earlier run had, since they would pass for
    this run's.
    """
    for method in set(METHODS).difference(run.experiment.methods):
        for name in (
            "certificate.json",
            f"{network_kind(method)}.h5",
            "outcomes.h5",
            "held_out.csv",
        ):
            if is_artifact(file := folder / method / name):
                file.unlink()
