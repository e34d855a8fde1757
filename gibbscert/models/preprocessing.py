"""From raw rows to a network's inputs. Each step acts on a row alone, with constants from JSON."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gibbscert.errors import GibbscertError
from gibbscert.models.features import orientations

Step = Mapping[str, Any]


def _affine(x: Tensor, step: Step) -> Tensor:
    return (x - x.new_tensor(step["centre"])) / x.new_tensor(step["spread"])


def _subsample(x: Tensor, step: Step) -> Tensor:
    return x[..., :: step["stride"], :: step["stride"]]


def _table(x: Tensor, step: Step) -> Tensor:
    """Numbers are scaled and clipped, categories are one-hot, and NaN is an empty cell."""
    parts = []
    for values, column in zip(x.flatten(1).T, step["columns"], strict=True):
        if "levels" in column:
            parts.append(values[:, None] == torch.arange(len(column["levels"]), device=x.device))
        else:
            scaled = ((values - column["centre"]) / column["spread"]).nan_to_num(0.0)
            parts.append(scaled.clamp(-step["clip"], step["clip"])[:, None])
        if column["flag_empty"]:
            parts.append(values.isnan()[:, None])
    return torch.cat([part.to(x.dtype) for part in parts], 1)


STEPS: dict[str, Callable[[Tensor, Step], Tensor]] = {
    "affine": _affine,
    "subsample": _subsample,
    "table": _table,
    "orientations": orientations,
    "indices": lambda x, _: x.long(),
}


class Preprocessing(nn.Module):
    """Computes in float64 and returns float32. Images may come flat or in their own shape."""

    def __init__(self, raw_shape: Sequence[int], steps: Sequence[Step]) -> None:
        super().__init__()
        self.raw_shape, self.steps = torch.Size(raw_shape), list(steps)

    def _apply_steps(self, x: Tensor) -> Tensor:
        x = x.double()
        for step in self.steps:
            x = STEPS[step["kind"]](x, step)
        return x.float() if x.is_floating_point() else x

    def forward(self, raw: Tensor) -> Tensor:
        raw = torch.as_tensor(raw)
        given, own = (
            [side for side in shape if side != 1] for shape in (raw.shape[1:], self.raw_shape)
        )
        if raw.ndim < 2 or given not in (own, [self.raw_shape.numel()]):
            raise GibbscertError(
                f"The network takes a batch of rows of shape {list(self.raw_shape)}, "
                f"and got a tensor of shape {list(raw.shape)}."
            )
        rows = raw.reshape(len(raw), *self.raw_shape)
        return torch.cat([self._apply_steps(block) for block in rows.split(1000)])
