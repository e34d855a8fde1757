"""Fixed feature maps. Each sees one image at a time, and has no constant that came from data."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gibbscert.base.errors import GibbscertError


def deskewed(images: Tensor) -> Tensor:
    """Centred on the ink, and sheared so that its rows and columns are uncorrelated."""
    height, width = images.shape[-2:]
    rows = torch.linspace(-1, 1, height).to(images)[:, None]
    columns = torch.linspace(-1, 1, width).to(images)
    ink = images.sum(1, keepdim=True).clamp_min(0)
    ink = ink / ink.sum((2, 3), keepdim=True).clamp_min(1e-12)

    def mean(values: Tensor) -> Tensor:
        return (ink * values).sum((2, 3), keepdim=True)

    row, column = mean(rows), mean(columns)
    shear = mean((rows - row) * (columns - column)) / mean((rows - row) ** 2).clamp_min(1e-6)
    across, down = torch.broadcast_tensors(columns + column + shear * rows, rows + row)
    return functional.grid_sample(images, torch.stack([across, down], -1)[:, 0], align_corners=True)


def gaussian_windows(pixels: int, cells: int, sd: float) -> Tensor:
    """Gaussian windows [cells, pixels], centred on equal cells."""
    centres = (torch.arange(cells, dtype=torch.float64)[:, None] + 0.5) * pixels / cells - 0.5
    return (-(((torch.arange(pixels) - centres) / sd) ** 2) / 2).exp()


def orientations(images: Tensor, step: Mapping[str, Any]) -> Tensor:
    """Gradient magnitudes in soft bins of direction, pooled on a grid and raised to a power; then
    centred and scaled to unit length."""
    if images.ndim not in (3, 4):
        raise GibbscertError(
            "features need images, [height, width] or [channels, height, width], but rows have "
            f"shape {list(images.shape[1:])}. Remove `features` or reshape the data."
        )
    images = images if images.ndim == 4 else images[:, None]
    images = deskewed(images) if step["deskew"] else images
    padded, bins = functional.pad(images, (1, 1, 1, 1)), step["bins"]
    down = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    across = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    place = torch.atan2(down, across)[:, :, None] * (bins / (math.pi * (1 + step["signed"])))
    magnitude, below = torch.hypot(down, across)[:, :, None], place.floor()
    maps = images.new_zeros(*images.shape[:2], bins + step["intensity"], *images.shape[2:])
    maps.scatter_add_(2, below.long() % bins, magnitude * (1 - place + below))
    maps.scatter_add_(2, (below.long() + 1) % bins, magnitude * (place - below))
    if step["intensity"]:
        maps[:, :, bins] = images
    left, right = (
        gaussian_windows(side, step["grid"], step["pooling"]).to(maps) for side in maps.shape[-2:]
    )
    pooled = ((maps @ right.T).mT @ left.T).flatten(1).clamp_min(0) ** step["power"]
    return functional.normalize(pooled - pooled.mean(1, keepdim=True))
