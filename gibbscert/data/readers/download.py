"""Find files with a known checksum in a folder, or download them from mirrors."""

import ftplib
import hashlib
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from gibbscert.base.errors import GibbscertError
from gibbscert.base.events import notify
from gibbscert.base.files import replacing
from gibbscert.data.readers import idx
from gibbscert.data.readers.contents import unpacked

ROUNDS = 3
PAUSE = 1.0  # seconds before the second round; it doubles


def _retrieved(source: str, scratch: str) -> Path:
    """Return the local path of `source`, downloading it into `scratch` if it is a remote URL."""
    import pooch

    if "://" not in source:
        return Path(source).expanduser()
    if source.startswith("file:"):
        return Path(unquote(urlsplit(source).path))
    pooch.get_logger().setLevel("WARNING")  # the checksum is that of the unpacked bytes
    return Path(pooch.retrieve(source, known_hash=None, path=scratch))


def _fetch(path: Path, sha256: str, mirrors: Sequence[str]) -> Path:
    """Download a file to `path` from the first mirror that has it with the right checksum. All the
    mirrors are tried `ROUNDS` times."""
    failures = {}
    for attempt in range(ROUNDS):
        time.sleep(PAUSE * 2 ** (attempt - 1) if attempt else 0)
        for source in (f"{mirror.rstrip('/')}/{path.name}" for mirror in mirrors):
            notify(f"Downloading {source}")
            with tempfile.TemporaryDirectory() as scratch:
                try:
                    file = _retrieved(source, scratch)
                    if hashlib.sha256(unpacked(file)).hexdigest() != sha256:
                        raise ValueError("wrong checksum")
                except (OSError, EOFError, ValueError, ftplib.Error, GibbscertError) as error:
                    failures[source] = str(error)
                    continue
                with replacing(path) as temporary:
                    shutil.copyfile(file, temporary)
            return path
    tried = "; ".join(f"{source}: {why}" for source, why in failures.items())
    raise GibbscertError(
        f"{path} is missing and could not be downloaded ({tried}). "
        "Put the file there by hand, or point data_dir at a folder that has it."
    )


def checked_content(folder: Path, name: str, sha256: str, mirrors: Sequence[str]) -> bytes:
    """Return the unpacked bytes of a file whose digest must be `sha256`, downloading it if it is
    absent. A file that is present is never replaced."""
    path = idx.locate(folder, name) or _fetch(folder / f"{name}.gz", sha256, mirrors)
    content = unpacked(path)
    if hashlib.sha256(content).hexdigest() != sha256:
        raise GibbscertError(
            f"{path} has the wrong checksum. Delete it, and the next run downloads it again."
        )
    return content
