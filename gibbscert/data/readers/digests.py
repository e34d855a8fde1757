"""The digest of a user's table."""

import hashlib
from pathlib import Path

from gibbscert.base.files import digest_of
from gibbscert.data.readers.files import files_in


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_sha256(path: Path) -> str:
    """Of a file; of a folder, that of its files' names and digests."""
    if not path.is_dir():
        return file_sha256(path)
    return digest_of({f.relative_to(path).as_posix(): file_sha256(f) for f in files_in(path)})
