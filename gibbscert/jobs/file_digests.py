"""Compute digests of a user's files, so that a job runs again only if their content changes.

As inputs of a rule, a large file would count by its date, and braces in a name would be taken for a
wildcard.
"""

import hashlib
import os
import sys
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import digest_of
from gibbscert.data.readers.files import file_sha256, files_in

MOST_LISTED = 40  # the digests travel on a command line, which has a limit


@cache
def _digest(path: Path, changed: int, inode: int) -> str:
    """Return the file's SHA-256. `changed` and `inode` only keep the cache current."""
    return file_sha256(path)


def current_digest(file: Path) -> str:
    return _digest(file.absolute(), file.stat().st_ctime_ns, file.stat().st_ino)


def file_digests(key: str, name: str) -> list[str]:
    """Return the digests of a file, or of a folder's files. A name within a folder counts too,
    since it may hold a part of the split or a column's value.
    """
    path, digests = Path(name), []
    try:
        for each in files_in(path):
            digests.append(current_digest(each))
            if each != path:
                digests.append(each.relative_to(path).as_posix())
    except OSError as error:
        raise GibbscertError(
            f"{key}: cannot open {name} ({error.strerror}). Correct the path; it is relative "
            "to the working folder."
        ) from None
    if len(digests) > MOST_LISTED:
        return [f"{len(digests) // 2} files", digest_of(digests)]
    return digests


def change_times(*names: str | None) -> list[int]:
    """Return the times at which the files last changed, which show a write between two calls."""
    with suppress(OSError):  # whoever reads the file says why
        files = (file for name in names if name for file in files_in(Path(name)))
        return [file.stat().st_ctime_ns for file in files]
    return []


def factory_digest(factory: str) -> str | None:
    """Return the digest of the file of a user's `module:function`, without importing it."""
    folders, origin = [os.getcwd(), *sys.path], None
    for part in factory.partition(":")[0].split("."):
        if (spec := PathFinder.find_spec(part, folders)) is None:
            return None
        folders, origin = list(spec.submodule_search_locations or []), spec.origin
    return hashlib.sha256(Path(origin).read_bytes()).hexdigest() if origin else None
