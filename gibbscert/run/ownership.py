"""Let one run at a time write in a folder, and never over a file that is the user's own."""

import atexit
import errno
import os
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from gibbscert.base.errors import GibbscertError
from gibbscert.base.user_files import is_artifact, is_nonempty_file, would_overwrite_user_file

LOCK = ".gibbscert.lock"
NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
COMMANDS_CONFIG = "gibbscert.yaml"


def _cannot_write_in(folder: Path, error: OSError) -> GibbscertError:
    cause = "it is a file" if folder.is_file() else error.strerror
    if error.errno in (errno.EACCES, errno.EROFS):
        cause = "the folder is read-only"
    return GibbscertError(f"Cannot write in {folder}: {cause}. Name another folder.")


@contextmanager
def owning(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """Lock the folder, and refuse one that is in use or `wait` for it. The lock lasts as long as
    this process or any fork of it does, so a kill cannot leave it."""
    existed, for_forks = folder.is_dir(), list[int]()  # filelock closes its own in a fork
    lock = FileLock(
        folder / LOCK, blocking=wait, on_acquired=lambda own: for_forks.append(os.dup(own))
    )
    try:
        lock.acquire()
    except Timeout:
        raise GibbscertError(
            f"Another run is using {folder}, so this one has touched nothing. Wait for it to end, "
            "or name another folder."
        ) from None
    except OSError as error:
        if error.errno not in NO_LOCKS:  # without locks, the results' digests are still checked
            raise _cannot_write_in(folder, error) from None
    try:
        yield
    finally:
        with suppress(OSError):
            # A run that was refused leaves nothing, unless another may be waiting for this lock.
            if not wait and list(folder.iterdir()) == [folder / LOCK]:
                (folder / LOCK).unlink()
                if not existed:
                    folder.rmdir()
        lock.release()
        for descriptor in for_forks:
            os.close(descriptor)


def require_artifacts(folder: Path, names: Iterable[str | Path], advice: str) -> None:
    """Refuse the folder if it has a file of one of these names that gibbscert did not make."""
    for file in (folder / name for name in names):
        if is_nonempty_file(file) and not is_artifact(file):
            raise would_overwrite_user_file(file, advice)


def require_writable(outputs: Iterable[str]) -> None:
    """Refuse a read-only folder early, since a job's old output is deleted before it starts."""
    for folder in {Path(output).absolute().parent for output in outputs}:
        existing = next(each for each in (folder, *folder.parents) if each.exists())
        if not os.access(existing, os.W_OK | os.X_OK):
            raise GibbscertError(
                f"Cannot write in {existing}: the folder is read-only. Change its permissions, or "
                "work in another folder."
            )


def _may_be_running(marker: Path) -> bool:
    """Return whether the marker's run may be alive. One on another machine may, since its locks
    need not show here."""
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
