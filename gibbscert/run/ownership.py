"""A folder belongs to one run at a time, and to one way of running."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from gibbscert.base.errors import GibbscertError
from gibbscert.base.user_files import holds_something, is_artifact, not_ours
from gibbscert.run.pipeline import MADE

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
        if error.errno not in NO_LOCKS:  # without locks, what is handed over is still checked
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


def require_not_a_workflows(folder: Path) -> None:
    """For `gibbscert.certify`, which would overwrite the results of the command or of Snakemake."""
    commands = (folder / COMMANDS_CONFIG).exists()
    workflows = (folder / "logs" / "data.log").exists() or (folder / MADE).exists()
    foreign = (folder / "certificate.json").exists() and not (folder / "data.h5").exists()
    if commands or workflows or foreign:
        raise GibbscertError(
            f"{folder} holds results of the `gibbscert` command or of the workflow, which this "
            "would overwrite. Use another `out`."
        )


def require_artifacts(folder: Path, names: Iterable[str | Path], mend: str) -> None:
    """Files of these names may be replaced only if gibbscert made them."""
    for file in (folder / name for name in names):
        if holds_something(file) and not is_artifact(file):
            raise not_ours(file, mend)
