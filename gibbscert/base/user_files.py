"""Tell gibbscert's files from a user's own, and replace a file in a user's folder safely."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import read_json, remove_leftovers, replacing


def is_nonempty_file(path: Path) -> bool:
    """Return whether the path is a file that is not empty, so that overwriting it loses data."""
    return path.is_file() and path.stat().st_size > 0


def is_artifact(path: Path) -> bool:
    """Return whether a JSON or HDF5 file carries gibbscert's format version."""
    if path.suffix == ".csv":  # held_out.csv, which has no place for one
        return path.is_file() and bool(re.match(rb"row(,line|,file)?\n", path.read_bytes()))
    try:
        return bool(read_json(path)) if path.suffix == ".json" else hdf5.is_artifact(path)
    except GibbscertError:
        return False


def would_overwrite_user_file(path: Path, advice: str) -> GibbscertError:
    """Return the error for a user's own file that an output would overwrite."""
    return GibbscertError(f"{path} was not made by gibbscert, and would be overwritten. {advice}")


@contextmanager
def replacing_in_place(path: Path) -> Iterator[Path]:
    """Yield a temporary file that replaces `path` when it is whole. A link is followed, and the old
    file's mode is kept. A pipe or a device is written to directly."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        yield path
        return
    path = path.resolve() if path.is_symlink() else path
    remove_leftovers(path)
    with replacing(path) as temporary:
        if path.exists():
            temporary.touch(0o600)  # it may be private, also while it is written
        yield temporary
        if path.exists():
            shutil.copymode(path, temporary)
