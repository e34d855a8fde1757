"""Opening a user's file as a table or as arrays."""

import zipfile
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gibbscert.data import idx
from gibbscert.data.cells import Cells
from gibbscert.data.delimited import read_delimited
from gibbscert.data.frames import read_parquet
from gibbscert.errors import GibbscertError
from gibbscert.memory import require_memory


class Arrays(NamedTuple):
    origin: str
    x: np.ndarray
    y: np.ndarray | None


def _read_npz(path: Path) -> Arrays:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        require_memory(3 * size, f"Reading {path}", "Use fewer rows.")
        with np.load(path, allow_pickle=False) as content:
            found = {name.lower(): name for name in content.files}
            if "x" not in found:
                raise GibbscertError(
                    f"{path} holds {content.files}. Name the rows x and the labels y."
                )
            return Arrays(
                str(path), content[found["x"]], content[found["y"]] if "y" in found else None
            )
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise GibbscertError(
            f"Cannot read {path} ({error}). Write it with numpy.savez(file, x=..., y=...), from "
            "arrays of numbers or strings."
        ) from None


def read_idx_pair(folder: Path, names: Sequence[str]) -> Arrays | None:
    files = [idx.locate(folder, name) for name in names]
    x, y = (idx.parse(idx.unpacked(file), file) if file else None for file in files)
    return None if x is None else Arrays(str(folder), x, y)


def read_rows(path: Path, expected: Collection[str], encoding: str | None) -> Cells | Arrays:
    if path.is_dir():
        if arrays := read_idx_pair(path, idx.TRAIN) or read_idx_pair(path, idx.TEST):
            return arrays
        raise GibbscertError(f"{path} is a folder without {' and '.join(idx.TRAIN)}. Give a file.")
    if not path.is_file():
        raise GibbscertError(f"{path} does not exist. Check the path.")
    if path.suffix.lower() == ".npz":
        return _read_npz(path)
    if path.suffix.lower() in (".parquet", ".pq"):
        return read_parquet(path)
    return read_delimited(path, expected, encoding)


def checked_x(arrays: Arrays, allow_empty_cells: bool) -> np.ndarray:
    x = arrays.x[:, None] if arrays.x.ndim == 1 else arrays.x
    if x.dtype.kind not in "biuf" or not x.ndim or not x.size:
        raise GibbscertError(
            f"{arrays.origin}: x must hold rows of real numbers, not type {x.dtype} and shape "
            f"{list(x.shape)}. For text columns, use a CSV or Parquet table."
        )
    bad = np.isinf(x) if allow_empty_cells else ~np.isfinite(x)
    if bad.any():
        place = np.unravel_index(bad.argmax(), x.shape)
        kind = "infinite" if np.isinf(x[place]) else "NaN"
        raise GibbscertError(
            f"{arrays.origin}: x{list(map(int, place))} is {kind}. Put a number there."
        )
    return x.astype(np.uint8) if x.dtype == bool else x
