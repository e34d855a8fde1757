"""Picture files of any size, format and colour mode, as square rows of red, green and blue."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gibbscert.base.memory import require_memory
from gibbscert.data.reading import Arrays
from gibbscert.errors import GibbscertError, listed

USUAL_SIDE = 32
PICTURES = {"kind": "pictures"}  # the step of a preprocessing that marks such rows
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_ENDING = re.compile(r"\.(png|jpe?g|jpe|jfif|bmp|gif|tiff?|webp|p[bgnp]m)", re.IGNORECASE)
_OF_THE_SYSTEM = ("thumbs.db", "desktop.ini", "__macosx")


def is_picture(file: Path) -> bool:
    return bool(_ENDING.fullmatch(file.suffix))


def _visible(folder: Path) -> list[Path]:
    shown = (each for each in sorted(folder.iterdir()) if not each.name.startswith("."))
    return [each for each in shown if each.name.lower() not in _OF_THE_SYSTEM]


def _files_below(folder: Path, levels: int = 4) -> list[Path]:
    """Links are followed, so the depth has a limit."""
    files = []
    for each in _visible(folder):
        files += _files_below(each, levels - 1) if levels and each.is_dir() else [each]
    return files


def pictures_in(folder: Path) -> list[Path]:
    return list(filter(is_picture, _files_below(folder)))


def _square(picture: Any, side: int) -> np.ndarray:
    """Upright, on white where it is transparent, and stretched to a square."""
    from PIL import Image, ImageOps

    kind = picture.format
    picture = ImageOps.exif_transpose(picture)
    if picture.mode == "F" or (picture.mode == "I" and kind != "PPM"):
        raise ValueError("its pixels have 32 bits, so their white is unknown")
    if picture.mode.startswith("I"):  # 16 bits
        picture = Image.fromarray((np.asarray(picture) // 257).clip(0, 255).astype(np.uint8))
    white = Image.new("RGBA", picture.size, "white")
    opaque = Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")
    return np.asarray(opaque.resize((side, side), Image.Resampling.BICUBIC))


def as_rows(pictures: Sequence[Any], side: int) -> np.ndarray:
    """From paths or Pillow's images."""
    from PIL import Image

    what, mend = f"Reading {len(pictures):,} pictures", "Use fewer, or a smaller data.image_size."
    require_memory(9 * side**2 * len(pictures), what, mend)
    rows = np.empty((len(pictures), side, side, 3), np.uint8)
    for k, picture in enumerate(pictures):
        try:
            if isinstance(picture, Image.Image):
                rows[k] = _square(picture, side)
            else:
                with Image.open(picture, formats=_FORMATS) as opened:
                    rows[k] = _square(opened, side)
        except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
            raise GibbscertError(
                f"Cannot read the picture {picture} ({error}). Replace or remove it."
            ) from None
    return rows


def _passed_over(folder: Path) -> list[str]:
    others = [str(f.relative_to(folder)) for f in _files_below(folder) if not is_picture(f)]
    return [f"{len(others)} files were not read as pictures: {listed(others)}."] if others else []


def read_unlabelled(path: Path, side: int) -> Arrays:
    """One picture, or all below a folder."""
    if not path.is_dir():
        return Arrays(str(path), as_rows([path], side), None, files=[path.name])
    files = pictures_in(path)
    names = [file.relative_to(path).as_posix() for file in files]
    return Arrays(str(path), as_rows(files, side), None, notes=_passed_over(path), files=names)


def read_classes(folder: Path, side: int) -> Arrays:
    """Each subfolder is a class."""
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
    rows = read_unlabelled(folder, side)
    return rows._replace(y=np.array([name.partition("/")[0] for name in rows.files]))
