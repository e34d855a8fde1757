"""Read picture files of any size, format and colour mode as squares of red, green and blue."""

import os
import re
import struct
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from gibbscert.base import limits
from gibbscert.base.errors import GibbscertError, listed
from gibbscert.base.memory import require_memory
from gibbscert.data.readers.cells import Arrays

USUAL_SIDE = 32
PICTURES = {"kind": "pictures"}  # the step of a preprocessing that marks such rows
FULL_WHITE = 65535  # of 16 bits
_ORIENTATION = 274  # the EXIF tag, and how each of its values is undone
_TURNS = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"}
_TURNS |= {6: "ROTATE_270", 7: "TRANSVERSE", 8: "ROTATE_90"}
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_ENDING = re.compile(r"\.(png|jpe?g|jpe|jfif|bmp|gif|tiff?|webp|p[bgnp]m)", re.IGNORECASE)
_OF_THE_SYSTEM = ("thumbs.db", "desktop.ini", "__macosx")
_PILLOWS_LIMITS = threading.RLock()


def is_picture(file: Path) -> bool:
    return bool(_ENDING.fullmatch(file.suffix))


def _as_text(name: str) -> str:
    """Return a file's name with each byte that is not UTF-8 spelt out as an escape."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _visible(folder: Path) -> list[Path]:
    shown = (each for each in sorted(folder.iterdir()) if not each.name.startswith("."))
    return [each for each in shown if each.name.lower() not in _OF_THE_SYSTEM]


def _files_below(folder: Path, levels: int = 4) -> list[Path]:
    """Return the visible files below a folder. Links are followed, so the depth has a limit."""
    files = []
    for each in _visible(folder):
        files += _files_below(each, levels - 1) if levels and each.is_dir() else [each]
    return files


def pictures_in(folder: Path) -> list[Path]:
    return list(filter(is_picture, _files_below(folder)))


@contextmanager
def _room_for_metadata() -> Iterator[None]:
    """Raise Pillow's limit on a PNG's metadata for the duration. By default it refuses 1 MB of
    compressed text or colour profile, which editors do write."""
    from PIL import PngImagePlugin as png

    with _PILLOWS_LIMITS:
        before = png.MAX_TEXT_CHUNK, png.MAX_TEXT_MEMORY
        png.MAX_TEXT_CHUNK = png.MAX_TEXT_MEMORY = limits.MOST_METADATA_BYTES
        try:
            yield
        finally:
            png.MAX_TEXT_CHUNK, png.MAX_TEXT_MEMORY = before


@contextmanager
def _opened(picture: Any) -> Iterator[Any]:
    """Yield Pillow's image of a path, or the image itself if it is one. Pillow is handed the open
    file: given a name, it maps an uncompressed TIFF into memory with the sides that it has once it
    is turned."""
    from PIL import Image

    try:
        with _room_for_metadata():
            if isinstance(picture, Image.Image):
                yield picture
            else:
                with open(picture, "rb") as file, Image.open(file, formats=_FORMATS) as opened:
                    yield opened
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise GibbscertError(
            f"Cannot read the picture {picture} ({error}). Replace or remove it."
        ) from None


def _turn_of(picture: Any) -> str | None:
    """Return how to turn it upright. With unreadable EXIF data it stays, as in any viewer."""
    with suppress(SyntaxError, ValueError, struct.error):
        return _TURNS.get(picture.getexif().get(_ORIENTATION))
    return None


def _square(picture: Any, side: int, white: int) -> np.ndarray:
    """Return the picture's pixels: upright, on white where it is transparent, and stretched to a
    square."""
    from PIL import Image

    kind = picture.format
    picture.load()  # which turns a TIFF
    if turn := _turn_of(picture):
        picture = picture.transpose(Image.Transpose[turn])  # `exif_transpose` fails on odd tags
    if picture.mode == "F" or (picture.mode == "I" and kind != "PPM"):
        raise ValueError("its pixels have 32 bits, so their white is unknown")
    if picture.mode.startswith("I"):  # 16 bits
        grey = np.asarray(picture).astype(np.int64) * 255 // white
        picture = Image.fromarray(grey.clip(0, 255).astype(np.uint8))
    blank = Image.new("RGBA", picture.size, "white")
    opaque = Image.alpha_composite(blank, picture.convert("RGBA")).convert("RGB")
    return np.asarray(opaque.resize((side, side), Image.Resampling.BICUBIC))


def _white_among(files: Sequence[Path]) -> int | None:
    """Return the value of white in the 16-bit pictures, or None if there are none. Cameras and
    scanners fill 8 to 16 of the bits."""
    brightest = []
    for file in files:
        with _opened(file) as picture:
            if picture.mode.startswith("I"):
                brightest.append(int(np.asarray(picture).max()))
    return min(FULL_WHITE, 2 ** max(8, max(brightest).bit_length()) - 1) if brightest else None


def white_of(steps: Sequence[Mapping[str, Any]]) -> int | None:
    """Return the value of white in 16-bit pictures that a preprocessing recorded, if it did."""
    return next((step["value"] for step in steps if step["kind"] == "white"), None)


def as_rows(pictures: Sequence[Any], side: int, white: int | None = None) -> np.ndarray:
    """Return paths or Pillow's images as an array of bytes, [pictures, side, side, 3]."""
    what, mend = f"Reading {len(pictures):,} pictures", "Use fewer, or a smaller data.image_size."
    require_memory(9 * side**2 * len(pictures), what, mend)
    rows = np.empty((len(pictures), side, side, 3), np.uint8)
    for k, picture in enumerate(pictures):
        with _opened(picture) as opened:
            rows[k] = _square(opened, side, white or FULL_WHITE)
    return rows


def _passed_over(folder: Path) -> list[str]:
    others = [str(f.relative_to(folder)) for f in _files_below(folder) if not is_picture(f)]
    return [f"{len(others)} files were not read as pictures: {listed(others)}."] if others else []


def _has_pages(file: Path) -> bool:
    """Return whether the file has several pages or frames. The further frames of a camera's JPEG
    (MPO) are previews, and do not count."""
    with _opened(file) as picture:
        return picture.format != "MPO" and getattr(picture, "is_animated", False)


def _further_pages(files: Sequence[Path]) -> list[str]:
    if not (names := [file.name for file in filter(_has_pages, files)]):
        return []
    return [f"Only the first page or frame was read of {len(names)} files: {listed(names)}."]


def read_unlabelled(path: Path, side: int, white: int | None = None) -> Arrays:
    """Return one picture, or all those below a folder, as rows without labels."""
    if not path.is_dir():
        x = as_rows([path], side, white)
        return Arrays(str(path), x, None, notes=_further_pages([path]), files=[_as_text(path.name)])
    files = pictures_in(path)
    names = [_as_text(file.relative_to(path).as_posix()) for file in files]
    x, notes = as_rows(files, side, white), [*_passed_over(path), *_further_pages(files)]
    return Arrays(str(path), x, None, notes=notes, files=names, white=white)


def read_classes(folder: Path, side: int, white: int | None) -> Arrays:
    """Return a folder's pictures as rows, each labelled with the name of its subfolder."""
    for file in pictures_in(folder):
        if file.parent == folder:
            raise GibbscertError(f"{file} is in no subfolder, so it has no class. Move it to one.")
        if file.parent.parent != folder:
            raise GibbscertError(
                f"{file} lies more than one folder deep, so its class is unclear. Give the folder "
                f"whose subfolders are the classes, perhaps {file.parent.parent}."
            )
    for own in filter(Path.is_dir, _visible(folder)):
        if not pictures_in(own):
            raise GibbscertError(
                f"{own} holds no picture in {listed(_FORMATS, 10)}, so its class would be lost. "
                "Convert its files, or remove it."
            )
    rows = read_unlabelled(folder, side, white or _white_among(pictures_in(folder)))
    return rows._replace(y=np.array([name.partition("/")[0] for name in rows.files]))
