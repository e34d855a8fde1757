"""The bytes and the text of a file, gzipped or not, within the stated limits."""

import codecs
import gzip
import zlib
from contextlib import suppress
from pathlib import Path

from gibbscert.base import limits
from gibbscert.base.errors import GibbscertError
from gibbscert.base.memory import require_memory

BYTES_PER_CHARACTER = 20  # that a parsed table takes in memory
ENCODINGS = ("utf-8", "windows-1252")  # in this order, unless a byte order mark names UTF-16
_CHUNK = 1 << 25


def unpacked(path: Path, limit: int = limits.MOST_ARRAY_BYTES, growth: int = 3) -> bytes:
    """`growth` is the memory that each byte will take. Unpacking stops once it is too much."""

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
    except (OSError, EOFError, zlib.error) as error:
        raise GibbscertError(
            f"Cannot read {path} ({error}). Delete it or replace it with a whole copy."
        ) from None


def text_of(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    """The text, and notes on it."""
    content = unpacked(path, limits.MOST_TEXT_BYTES, BYTES_PER_CHARACTER)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise GibbscertError(
            f"{path} is an archive, or a workbook without the ending .xlsx. Save the sheet as CSV "
            "or .xlsx."
        )
    marked = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for used in [encoding] if encoding else ["utf-16"] if marked else ENCODINGS:
        with suppress(LookupError, UnicodeError):
            if "\0" not in (text := content.removeprefix(codecs.BOM_UTF8).decode(used)):
                break
    else:
        raise GibbscertError(
            f"{path} is not a text table in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Set "
            "`encoding` to the one that it has, or save it as UTF-8."
        )
    notes = []
    if used == "windows-1252" and not encoding:
        notes = [f"{path.name} was read as Windows-1252, not UTF-8; `encoding` overrides that."]
    return text.lstrip("\ufeff").rstrip("\x1a"), notes
