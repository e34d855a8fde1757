"""How large an experiment is, worked out from its config and the headers of its files."""

import math
import zipfile
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from gibbscert.config.designs import designs
from gibbscert.config.schema import Experiment
from gibbscert.data.array_files import image_files
from gibbscert.data.files import files_in

_SOURCES = {"mnist": (60000, 28), "fashion-mnist": (60000, 28), "digits": (1500, 8)}
_UNKNOWN_WIDTH = 256  # stands in for a factory's network, which only torch could measure


@dataclass(frozen=True)
class Size:
    rows: int
    inputs: int  # numbers held per row, patches included
    classes: int
    parameters: int
    products: int  # multiplications per row in one forward pass


@cache
def _file_shape(name: str) -> tuple[int, int]:
    """Roughly (rows, columns). A file that cannot be read is left for its job to report."""
    path = Path(name)
    try:
        if path.is_dir():
            size = sum(each.stat().st_size for each in files_in(path))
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
    """Of the largest candidate."""
    data, model = experiment.data, experiment.model
    if data.source:
        rows, side = _SOURCES[data.source]
        inputs = math.ceil(side / data.stride) ** 2
    else:
        rows, inputs = _file_shape(str(data.train))
    if features := experiment.features:
        inputs = features.size
    hidden = max((design.model.hidden for design in designs(experiment)), key=sum)
    width, parameters, products = inputs, 0, 0
    if conv := model.conv:
        side = max(1, (math.isqrt(inputs) - conv.kernel) // conv.stride + 1)
        inputs, width = (side * conv.kernel) ** 2, conv.filters * max(1, side // conv.pool) ** 2
        parameters, products = conv.filters * conv.kernel**2, conv.filters * inputs
    hidden = [_UNKNOWN_WIDTH] * 2 if model.factory else hidden
    classes = 2 if data.binary else 10
    dense = sum((a + 1) * b for a, b in pairwise([width, *hidden, classes]))
    return Size(
        min(rows, data.train_size or rows), inputs, classes, parameters + dense, products + dense
    )
