"""Files with known content: found in a folder, or fetched from mirrors."""

import hashlib
import http.client
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Sequence
from pathlib import Path

from gibbscert.artifacts.files import replacing
from gibbscert.base.errors import GibbscertError
from gibbscert.readers import idx
from gibbscert.readers.contents import unpacked

ROUNDS = 3
PAUSE = 1.0  # seconds before the second round; it doubles


class _MirrorError(Exception):
    pass


def _chunks(url: str) -> Iterator[bytes]:
    """Apart from the writing, since the network and the disk both fail with `OSError`."""
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            while chunk := response.read(1 << 20):
                yield chunk
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise _MirrorError(str(error)) from None


def _download(url: str, path: Path, sha256: str) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.writelines(_chunks(url))
        file.flush()
        try:
            if hashlib.sha256(unpacked(temporary)).hexdigest() != sha256:
                raise _MirrorError("wrong checksum")
        except GibbscertError:
            raise _MirrorError("the file arrived broken") from None


def _fetch(path: Path, sha256: str, mirrors: Sequence[str]) -> Path:
    failures = {}
    for attempt in range(ROUNDS):
        time.sleep(PAUSE * 2 ** (attempt - 1) if attempt else 0)
        for mirror in mirrors:
            base = mirror if "://" in mirror else Path(mirror).expanduser().absolute().as_uri()
            url = f"{base.rstrip('/')}/{path.name}"
            print(f"Downloading {url}", file=sys.stderr)
            try:
                _download(url, path, sha256)
            except _MirrorError as error:
                failures[url] = str(error)
            else:
                return path
    tried = "; ".join(f"{url}: {why}" for url, why in failures.items())
    raise GibbscertError(
        f"{path} is missing and could not be downloaded ({tried}). "
        "Put the file there by hand, or point data_dir at a folder that has it."
    )


def checked_content(folder: Path, name: str, sha256: str, mirrors: Sequence[str]) -> bytes:
    """The unpacked bytes, whose digest is `sha256`. A file that is present is never replaced."""
    path = idx.locate(folder, name) or _fetch(folder / f"{name}.gz", sha256, mirrors)
    content = unpacked(path)
    if hashlib.sha256(content).hexdigest() != sha256:
        raise GibbscertError(
            f"{path} has the wrong checksum. Delete it, and the next run downloads it again."
        )
    return content
