"""Read the IDX format of MNIST, plain or gzipped."""

import math
import struct
from pathlib import Path

import numpy as np

from gibbscert.base.errors import GibbscertError

TRAIN = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte")
TEST = ("t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte")
_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def locate(folder: Path, name: str) -> Path | None:
    """Return the path of the file `name` in the folder, or None. It may be gzipped, or have the
    name with a dot that some unpackers give it."""
    spellings = (f"{name}.gz", name, name.replace("-idx", ".idx"))
    return next((folder / each for each in spellings if (folder / each).is_file()), None)


def parse(content: bytes, path: Path) -> np.ndarray:
    """Return the array in the bytes of an IDX file. `path` is only named in errors."""
    axes = content[3] if len(content) > 3 else 0
    start = 4 + 4 * axes
    if not axes or content[:2] != b"\0\0" or content[2] not in _TYPES or len(content) < start:
        raise GibbscertError(f"{path} is not an IDX file. Replace it with one.")
    shape, kind = struct.unpack(f">{axes}I", content[4:start]), np.dtype(_TYPES[content[2]])
    if len(content) != start + math.prod(shape) * kind.itemsize:
        raise GibbscertError(
            f"{path} does not hold the {list(shape)} values that its header announces. "
            "Replace it with a whole copy."
        )
    return np.frombuffer(content, kind, offset=start).reshape(shape).astype(kind.newbyteorder("="))
