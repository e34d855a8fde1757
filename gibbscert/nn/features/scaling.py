"""Apply the cheap steps from raw rows to a network's inputs, which every job repeats for itself.

Each step acts on a row alone, with constants from JSON.
"""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from gibbscert.base.errors import GibbscertError
from gibbscert.base.hdf5 import Artifact
from gibbscert.data import images, numeric_targets
from gibbscert.nn.features.steps import OF_NUMBERS, Step

BLOCK_NUMBERS = 10_000_000  # the most that are held in float64 at once


def _subsample(x: Tensor, step: Step) -> Tensor:
    return x[..., :: step["stride"], :: step["stride"]]


STEPS: dict[str, Callable[[Tensor, Step], Tensor]] = {
    "affine": OF_NUMBERS["affine"],
    "subsample": _subsample,
    "table": lambda x, step: OF_NUMBERS["table"](x.flatten(1), step),
    "text": lambda x, _: x,
    "pictures": lambda x, _: x,
    "white": lambda x, _: x,
    "channels_first": lambda x, _: x.movedim(-1, 1).contiguous(),
    "indices": lambda x, _: x.long(),
}


def being_traced() -> bool:
    """Return whether `torch.export`, `torch.compile`, ONNX or `torch.jit.trace` is tracing."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


class Scaling(nn.Module):
    """This module applies preprocessing steps to raw rows in float64, and returns float32.

    Images may come flat, or with their channels first or last.
    """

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
        """Return the network's inputs for a batch of raw rows, or refuse rows of another shape."""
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
    """Return the inputs and labels of `train` or `test`, after the steps that the file lacks.

    A numeric label comes with its tolerance, as [rows, 2].
    """
    x, steps = data[f"{part}/x"], data.meta["preprocessing"][data.meta["applied"] :]
    inputs = Scaling(x.shape[1:], steps)(torch.from_numpy(x))
    if target := data.meta.get("target"):
        return inputs, torch.from_numpy(numeric_targets.scaled(data[f"{part}/y"], target)).float()
    return inputs, torch.from_numpy(data[f"{part}/y"])
