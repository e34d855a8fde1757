"""The working folder before a run: is it writable, and did a killed run leave it locked?"""

import atexit
import os
import socket
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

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
    """Another machine's locks may not show here, so a run there counts as running."""
    if marker.name.rpartition(".")[0] != socket.gethostname():
        return True
    try:
        with FileLock(marker, blocking=False):
            return False
    except Timeout:
        return True


@cache  # a workflow may use this one as a module twice
def clear_stale_locks(state: Path) -> None:
    """Hold a lock in Snakemake's folder until this process ends. If all the other runs' locks there
    are free, Snakemake's own are stale, and are removed."""
    own = state / "gibbscert" / f"{socket.gethostname()}.{os.getpid()}"
    with suppress(OSError):
        lock = FileLock(own, thread_local=False)
        lock.acquire()
        atexit.register(lock.release)
        atexit.register(own.unlink, missing_ok=True)
        others = [marker for marker in own.parent.iterdir() if marker != own]
        if others and not any(map(_may_be_running, others)):
            for stale in (*state.glob("locks/*"), *others):
                stale.unlink(missing_ok=True)
