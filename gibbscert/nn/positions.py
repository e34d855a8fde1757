"""Find where in an image each input of a weight matrix lies, for priors that are smooth there."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gibbscert.data import images
from gibbscert.nn.convolutions import Convolution
from gibbscert.nn.layout import Layout
from gibbscert.nn.networks import Network


class Grid(NamedTuple):
    """This is the shape of one unit's inputs as an image. `before` and `after` count channels."""

    before: int
    height: int
    width: int
    after: int


def _of_rows(shape: Sequence[int], steps: Sequence[Mapping[str, Any]]) -> Grid | None:
    """Return the grid of a preprocessed row, or None if it is no image or map of features."""
    if steps and steps[-1]["kind"] == "orientations":
        side = steps[-1]["grid"]
        return Grid(shape[0] // side**2, side, side, 1)
    if len(shape) == 3 and images.channels_last(shape):
        return Grid(1, *shape)
    return Grid(math.prod(shape[:-2]), shape[-2], shape[-1], 1) if len(shape) in (2, 3) else None


def grids_of(
    layout: Layout, shape: Sequence[int], steps: Sequence[Mapping[str, Any]]
) -> dict[str, Grid]:
    """Return by parameter name the grid of each filter, and of a dense layer that sees an image.

    A feature map counts as an image. `shape` is that of a row after the preprocessing `steps`.
    """
    grids = {name: Grid(s[1], s[2], s[3], 1) for name, s in layout.shapes.items() if len(s) == 4}
    module, seen = layout.module, _of_rows(shape, steps)
    if type(module) is Network and module.convolutions:
        last = module.convolutions[-1]
        assert isinstance(last, Convolution)
        seen = Grid(1, last.output_shape[1], last.output_shape[2], module.channels)
    elif grids:  # what a user's dense layer sees behind them is unknown
        return grids
    first = next((name for name, own in layout.shapes.items() if len(own) == 2), None)
    if seen and first and layout.shapes[first][1] == math.prod(seen):
        grids[first] = seen
    return grids


def correlation_root(side: int, length: float) -> Tensor:
    """Return the symmetric square root of the correlation matrix exp(-|i - j|/length)."""
    places = torch.arange(side, dtype=torch.float64)
    spectrum, basis = torch.linalg.eigh((-(places[:, None] - places).abs() / length).exp())
    root: Tensor = (basis * spectrum.clamp_min(0).sqrt()) @ basis.T
    return root.float()
