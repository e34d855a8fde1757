"""Read the bytes of a file, gzipped or not, within the stated limits."""

import gzip
import zlib
from pathlib import Path

from gibbscert.base import limits
from gibbscert.base.errors import GibbscertError
from gibbscert.base.memory import require_memory

_CHUNK = 1 << 25


def unpacked(path: Path, limit: int = limits.MOST_ARRAY_BYTES, growth: int = 3) -> bytes:
    """Return a file's bytes, unpacked if it is gzipped. `growth` is the memory that each byte will
    take once parsed, and unpacking stops with an error once that or the size is too much."""

    def require_room(size: int) -> None:
        limits.require_size(size, limit, path)
        require_memory(growth * size, f"Reading {path}", "Use fewer rows, or an NPZ file.")

    try:
        require_room(path.stat().st_size)
        with path.open("rb") as file:
            if file.peek(2)[:2] != b"\x1f\x8b":
                return file.read()
            content = bytearray()
            with gzip.open(file) as packed:
                while chunk := packed.read(_CHUNK):
                    content += chunk
                    require_room(len(content))
            return bytes(content)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise GibbscertError(
            f"Cannot read {path} ({error}). Delete it or replace it with a whole copy."
        ) from None
    except OSError as error:
        raise GibbscertError(
            f"Cannot read {path} ({error.strerror}). Check the path and its permissions."
        ) from None
