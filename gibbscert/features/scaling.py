"""The cheap steps from raw rows to a network's inputs, which every job applies for itself.

Each step acts on a row alone, with constants from JSON.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gibbscert.artifacts.hdf5 import Artifact
from gibbscert.base.errors import GibbscertError
from gibbscert.data import images, numeric_targets

Step = Mapping[str, Any]
BLOCK_NUMBERS = 10_000_000  # the most that are held in float64 at once


def _affine(x: Tensor, step: Step) -> Tensor:
    return (x - x.new_tensor(step["centre"])) / x.new_tensor(step["spread"])


def _subsample(x: Tensor, step: Step) -> Tensor:
    return x[..., :: step["stride"], :: step["stride"]]


class _Input(NamedTuple):
    """One input of a table's network: a scaled number, or whether a cell holds a level or NaN."""

    column: int
    kind: int
    level: float = 0
    centre: float = 0.0
    spread: float = 1.0
    pivot: float = 0.0
    unit: float = 1.0


_NUMBER, _BENT, _LEVEL, _EMPTY, _BUCKET = range(5)


def _inputs(columns: Sequence[Step]) -> Iterator[_Input]:
    for k, column in enumerate(columns):
        if column.get("by_value"):
            yield from (_Input(k, _LEVEL, float(level)) for level in column["levels"])
            buckets = column.get("buckets", 0)  # of every code, by its remainder
            yield from (_Input(k, _BUCKET, rest, unit=buckets) for rest in range(buckets))
        elif "levels" in column:
            codes = range(len(column["levels"]) + column.get("buckets", 0))
            yield from (_Input(k, _LEVEL, code) for code in codes)
        elif "bend" in column:
            yield _Input(k, _BENT, **column["bend"])
        else:
            yield _Input(k, _NUMBER, 0, column["centre"], column["spread"])
        if column["flag_empty"]:
            yield _Input(k, _EMPTY)


def _table(x: Tensor, step: Step) -> Tensor:
    """Numbers are scaled and clipped, categories are one-hot, and NaN is an empty cell."""
    inputs = list(_inputs(step["columns"]))
    column, kind, level, centre, spread, pivot, unit = x.new_tensor(inputs).T
    cells = numbers = x.flatten(1)[:, column.long()]
    if any(each.kind == _BENT for each in inputs):
        offset = (cells - pivot) / unit
        numbers = torch.where(kind == _BENT, offset.sign() * offset.abs().log1p(), cells)
    scaled = ((numbers - centre) / spread).clamp(-step["clip"], step["clip"])
    marks = ((kind == _LEVEL) & (cells == level)) | ((kind == _EMPTY) & cells.isnan())
    if any(each.kind == _BUCKET for each in inputs):
        rest = cells.floor() - unit * (cells / unit).floor()
        marks = marks | ((kind == _BUCKET) & (rest == level))
    return torch.where((kind <= _BENT) & ~cells.isnan(), scaled, marks.to(x.dtype))


STEPS: dict[str, Callable[[Tensor, Step], Tensor]] = {
    "affine": _affine,
    "subsample": _subsample,
    "table": _table,
    "text": lambda x, _: x,
    "pictures": lambda x, _: x,
    "white": lambda x, _: x,
    "channels_first": lambda x, _: x.movedim(-1, 1).contiguous(),
    "indices": lambda x, _: x.long(),
}


def being_traced() -> bool:
    """By `torch.export`, `torch.compile`, ONNX or `torch.jit.trace`."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


class Scaling(nn.Module):
    """Computes in float64 and returns float32. Images may come flat, or with their channels first
    or last."""

    known = STEPS

    def __init__(self, raw_shape: Sequence[int], steps: Sequence[Step]) -> None:
        super().__init__()
        self.raw_shape, self.steps = torch.Size(raw_shape), list(steps)
        self.block_rows = max(1, min(1000, BLOCK_NUMBERS // max(1, self.raw_shape.numel())))

    def _apply_steps(self, x: Tensor) -> Tensor:
        x = x.double()
        for step in self.steps:
            x = self.known[step["kind"]](x, step)
        return x.float() if x.is_floating_point() else x

    def forward(self, raw: Tensor) -> Tensor:
        raw = raw if isinstance(raw, Tensor) else torch.as_tensor(raw)
        shape = [int(side) for side in raw.shape[1:]]
        if axes := images.other_layout(shape, self.raw_shape):
            raw, shape = raw.movedim(*axes), list(self.raw_shape)
        given, own = ([side for side in each if side != 1] for each in (shape, self.raw_shape))
        if raw.ndim < 2 or given not in (own, [math.prod(self.raw_shape)]):
            raise GibbscertError(
                f"The network takes a batch of rows of shape {list(self.raw_shape)}, "
                f"and got a tensor of shape {list(raw.shape)}."
            )
        rows = raw.reshape(-1, *self.raw_shape)
        if being_traced():  # blocks would fix the size of the batch
            return self._apply_steps(rows)
        return torch.cat([self._apply_steps(block) for block in rows.split(self.block_rows)])


def network_inputs(data: Artifact, part: str) -> tuple[Tensor, Tensor]:
    """The rows of `train` or `test`, after the steps that the file has not applied already.
    A numeric label comes with its tolerance, as [rows, 2]."""
    x, steps = data[f"{part}/x"], data.meta["preprocessing"][data.meta["applied"] :]
    inputs = Scaling(x.shape[1:], steps)(torch.from_numpy(x))
    if target := data.meta.get("target"):
        return inputs, torch.from_numpy(numeric_targets.scaled(data[f"{part}/y"], target)).float()
    return inputs, torch.from_numpy(data[f"{part}/y"])
