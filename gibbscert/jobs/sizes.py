"""Estimate how large an experiment is, from its config and the headers of its files."""

import math
import zipfile
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from gibbscert.config.designs import designs
from gibbscert.config.schema import Experiment
from gibbscert.data import texts
from gibbscert.data.readers import pictures
from gibbscert.data.readers.array_files import image_files
from gibbscert.data.readers.files import files_in

_SOURCES = {"mnist": (60000, 28), "fashion-mnist": (60000, 28), "digits": (1500, 8)}
_UNKNOWN_WIDTH = 256  # stands in for a factory's network, which only torch could measure


@dataclass(frozen=True)
class Size:
    rows: int
    inputs: int  # numbers held per row
    classes: int
    parameters: int
    products: int  # multiplications per row in one forward pass
    raw_bytes: int = 0  # the size of all texts or pictures, before an encoder reads them


@cache
def _file_shape(name: str, image_size: int | None) -> tuple[int, int]:
    """Return a file's rough numbers of rows and columns. One that cannot be read is left for its
    job to report.
    """
    path = Path(name)
    try:
        if path.is_dir():
            files = files_in(path)
            if files and pictures.is_picture(files[0]):
                return len(files), 3 * (image_size or pictures.USUAL_SIDE) ** 2
            size = sum(each.stat().st_size for each in files)
            return (size // 150, 784) if image_files(path) else (size // 100, 50)
        if zipfile.is_zipfile(path):  # of arrays or a workbook
            with zipfile.ZipFile(path) as archive:
                sizes = sorted(member.file_size for member in archive.infolist())
            if path.suffix.lower() != ".npz":
                return sizes[-1] // 1000, 30
            rows = max(1, sizes[0] // 8)
            return rows, max(1, sizes[-1] // 4 // rows)
        with path.open("rb") as file:
            head = file.read(1 << 16)
        if head.startswith(b"PAR1"):
            return path.stat().st_size // 100, 50
        lines = max(1, len(head.splitlines()))
        columns = 1 + max(head.count(mark) for mark in (b",", b";", b"\t")) // lines
        return lines * path.stat().st_size // max(1, len(head)), columns
    except (OSError, IndexError, zipfile.BadZipFile):
        return 1000, 50


def size_of(experiment: Experiment) -> Size:
    """Return the size of the experiment, with the largest network that it may try."""
    data, model = experiment.data, experiment.model
    if data.source:
        rows, side = _SOURCES[data.source]
        inputs = math.ceil(side / data.stride) ** 2
    else:
        rows, inputs = _file_shape(str(data.train), data.image_size)
    raw_bytes = rows * (texts.WIDTH if data.text else inputs) if experiment.encoded else 0
    if features := experiment.features:
        inputs = features.size
    hidden = max((design.model.hidden for design in designs(experiment)), key=sum)
    width, parameters, products = inputs, 0, 0
    channels, side = 1, math.isqrt(inputs)
    for conv in model.convolutions:
        side = max(1, (side + 2 * conv.padding - conv.kernel) // conv.stride + 1)
        weights = conv.filters * channels * conv.kernel**2
        parameters, products = parameters + weights, products + weights * side**2
        pooled = conv.grid if conv.pooling == "gaussian" else max(1, side // conv.pool)
        channels, side, width = conv.filters, pooled, conv.filters * pooled**2
    hidden = [_UNKNOWN_WIDTH] * 2 if model.factory else hidden
    classes = 2 if data.binary else 10
    dense = sum((a + 1) * b for a, b in pairwise([width, *hidden, classes]))
    rows = min(rows, data.train_size or rows)
    return Size(rows, inputs, classes, parameters + dense, products + dense, raw_bytes)
