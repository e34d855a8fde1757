"""Open a user's file or folder as a table or as arrays, and compute its digest."""

import hashlib
from pathlib import Path

from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import digest_of
from gibbscert.data.readers import array_files, frames, idx, json_lines, pictures
from gibbscert.data.readers.cells import Arrays, Cells, Reading
from gibbscert.data.readers.contents import unpacked
from gibbscert.data.readers.delimited import read_delimited
from gibbscert.data.readers.workbooks import read_workbook

Source = Path | Cells | Arrays  # a file or a folder, or rows that were given in Python


def _parquet_parts(folder: Path) -> list[Path]:
    """Return a folder's Parquet files, or none if it has more pictures, which they then only
    describe."""
    parts = frames.parquet_parts(folder)
    return parts if parts and len(parts) >= len(pictures.pictures_in(folder)) else []


def files_in(path: Path) -> list[Path]:
    """Return every file that `read_rows` may open for this path."""
    if not path.is_dir():
        return [path]
    return array_files.image_files(path) or _parquet_parts(path) or pictures.pictures_in(path)


def _read(path: Path, reading: Reading) -> Cells | Arrays:
    """Return the rows of a file or a folder, by the reader that its ending or its contents call
    for."""
    ending = Path(path.name.lower().removesuffix(".gz")).suffix
    if reading.sheet is not None and ending not in (".xlsx", ".xlsm") and not reading.new_rows:
        raise GibbscertError(
            f"{path} is not an .xlsx workbook, so it has no sheets. Remove `sheet`."
        )
    side = reading.image_size or pictures.USUAL_SIDE
    if path.is_dir():
        if array_files.image_files(path):
            return array_files.read_image_folder(path)
        if _parquet_parts(path):
            return frames.read_parquet(path, reading)
        if pictures.pictures_in(path):
            if reading.label:
                raise GibbscertError(f"The subfolders of {path} are its classes. Remove `label`.")
            if reading.new_rows:
                return pictures.read_unlabelled(path, side, reading.white)
            return pictures.read_classes(path, side, reading.white)
        raise GibbscertError(
            f"{path} is a folder with neither Parquet files nor images, as pictures in a subfolder "
            f"for each class or as {' and '.join(idx.TRAIN)}. Give a file."
        )
    if not path.is_file():
        raise GibbscertError(f"{path} does not exist. Check the path.")
    if reading.new_rows and pictures.is_picture(path):
        return pictures.read_unlabelled(path, side, reading.white)
    if ending in (".npz", ".npy"):
        return array_files.read_npz(path, reading.label)
    if "idx3-ubyte" in path.name:
        return Arrays(str(path), idx.parse(unpacked(path), path), None)
    if ending in frames.PARQUET:
        return frames.read_parquet(path, reading)
    if ending in (".xlsx", ".xlsm"):
        return read_workbook(path, reading)
    if ending in json_lines.ENDINGS:
        return json_lines.read_json_lines(path, reading)
    if ending == ".arff":
        return frames.read_arff(path, reading)
    return read_delimited(path, reading)


def read_rows(path: Source, reading: Reading) -> Cells | Arrays:
    """Return the rows of a file or a folder. Those that were given in Python are read already."""
    if isinstance(path, Cells | Arrays):
        return path
    try:
        return _read(path, reading)
    except OSError as error:
        raise GibbscertError(f"Cannot read {path} ({error.strerror}). Check the path.") from None


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_sha256(path: Path) -> str:
    """Return the SHA-256 of a file or, for a folder, that of its files' names and digests."""
    if not path.is_dir():
        return file_sha256(path)
    return digest_of({f.relative_to(path).as_posix(): file_sha256(f) for f in files_in(path)})
