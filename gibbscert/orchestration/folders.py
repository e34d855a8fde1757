"""The working folder before a run: is it writable, and did a killed run leave it locked?"""

import atexit
import os
import socket
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from gibbscert.base.errors import GibbscertError


def require_writable(outputs: Iterable[str]) -> None:
    """Snakemake deletes a job's old output before it starts, so find out first."""
    for folder in {Path(output).absolute().parent for output in outputs}:
        existing = next(each for each in (folder, *folder.parents) if each.exists())
        if not os.access(existing, os.W_OK | os.X_OK):
            raise GibbscertError(
                f"Cannot write in {existing}: the folder is read-only. Change its permissions, or "
                "work in another folder."
            )


def _may_be_running(marker: Path) -> bool:
    """A run on another machine cannot be seen, and counts as running."""
    host, _, pid = marker.name.rpartition(".")
    try:
        return host != socket.gethostname() or psutil.Process(int(pid)).status() != "zombie"
    except psutil.NoSuchProcess:
        return False


def clear_stale_locks(state: Path) -> None:
    """Each run keeps a marker while it lives. If all are of dead runs, so are the locks."""
    markers, own = state / "gibbscert", f"{socket.gethostname()}.{os.getpid()}"
    with suppress(OSError):
        markers.mkdir(parents=True, exist_ok=True)
        (markers / own).touch()
        atexit.register((markers / own).unlink, missing_ok=True)
        others = [marker for marker in markers.iterdir() if marker.name != own]
        if others and not any(map(_may_be_running, others)):
            for stale in (*state.glob("locks/*"), *others):
                stale.unlink()
