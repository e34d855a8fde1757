"""Define one convolutional layer of the built-in networks."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from gibbscert.base.errors import GibbscertError
from gibbscert.nn.features.orientations import gaussian_windows


class Convolution(nn.Module):
    """This layer applies filters, an activation, pooling and a power.

    `options` are the keys of `model.conv`. Results of formats 1 and 2 store only the first four.
    """

    def __init__(
        self, shape: Sequence[int], options: Mapping[str, Any], activation: nn.Module, bias: bool
    ) -> None:
        """Build the layer for inputs of `shape` [channels, height, width], if it leaves any."""
        super().__init__()
        channels, *sides = shape
        self.kernel, self.stride, self.pool = (options[k] for k in ("kernel", "stride", "pool"))
        self.padding, self.pooling = options.get("padding", 0), options.get("pooling", "sum")
        self.power, self.offset = options.get("power", 1), options.get("offset", 0)
        self.sides = [(s + 2 * self.padding - self.kernel) // self.stride + 1 for s in sides]
        smooth = self.pooling == "gaussian"
        pooled = [min(s, options["grid"]) if smooth else s // self.pool for s in self.sides]
        if min(pooled) < 1:
            raise GibbscertError(
                f"model.conv leaves nothing of a {sides[0]}×{sides[1]} image. "
                "Lower its kernel, stride or pool."
            )
        self.output_shape = (options["filters"], *pooled)
        self.activation = activation
        self.filters = nn.Conv2d(
            channels, options["filters"], self.kernel, self.stride, self.padding, bias=bias
        )
        if smooth:
            for name, side, cells in zip(("down", "across"), self.sides, pooled, strict=True):
                windows = gaussian_windows(side, cells, options["sd"])
                self.register_buffer(name, functional.normalize(windows, p=1).float())

    def windows(self) -> tuple[Tensor, Tensor]:
        """Return `down` and `across`, with which a linear pooling is down · map · acrossᵀ."""
        if self.pooling == "gaussian":
            return self.get_buffer("down"), self.get_buffer("across")
        down, across = (
            (torch.arange(side) // self.pool == torch.arange(side // self.pool)[:, None])
            / self.pool**0.5
            for side in self.sides
        )
        return down, across

    def _pooled(self, maps: Tensor) -> Tensor:
        """Return the feature maps after max, sum or Gaussian pooling."""
        if self.pooling == "max":
            return functional.max_pool2d(maps, self.pool)
        if self.pooling == "sum":  # over the root of the window's size, which keeps the scale
            return functional.avg_pool2d(maps, self.pool) * self.pool
        down, across = self.windows()
        return ((maps @ across.T).mT @ down.T).mT

    def forward(self, x: Tensor) -> Tensor:
        if self.pooling == "max" and x.device.type == "cpu":  # which is vectorised over channels
            x = x.to(memory_format=torch.channels_last)
        x = self._pooled(self.activation(self.filters(x)))
        return x if self.power == 1 else (x + self.offset) ** self.power
