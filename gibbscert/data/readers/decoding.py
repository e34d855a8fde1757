"""The text of a table's file."""

import codecs
from contextlib import suppress
from pathlib import Path

from gibbscert.base import limits
from gibbscert.base.errors import GibbscertError
from gibbscert.data.readers.contents import unpacked

BYTES_PER_CHARACTER = 20  # that a parsed table takes in memory
ENCODINGS = ("utf-8", "windows-1252")  # in this order, unless a byte order mark names UTF-16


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
