"""Compute fixed features of images, one image at a time and with no constant learnt from data."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gibbscert.base.errors import GibbscertError

# For `resized`, in units in which an image runs from -1 to 1: the standard deviation of the ink's
# height, its usual width over its height, and the least standard deviation that is believed.
INK_HEIGHT, USUAL_ASPECT, LEAST_SD = 0.42, 0.7, 0.03


class _Ink:
    """This treats each image as a distribution over its pixels' places, which run from -1 to 1."""

    def __init__(self, images: Tensor) -> None:
        """Compute each pixel's share of its image's intensity, and the centre of mass."""
        self.images, (height, width) = images, images.shape[-2:]
        self.rows = torch.linspace(-1, 1, height).to(images)[:, None]
        self.columns = torch.linspace(-1, 1, width).to(images)
        ink = images.sum(1, keepdim=True).clamp_min(0)
        self.shares = ink / ink.sum((2, 3), keepdim=True).clamp_min(1e-12)
        self.row, self.column = self.mean(self.rows), self.mean(self.columns)

    def mean(self, values: Tensor) -> Tensor:
        return (self.shares * values).sum((2, 3), keepdim=True)

    def sampled_at(self, across: Tensor, down: Tensor) -> Tensor:
        places = torch.stack(torch.broadcast_tensors(across, down), -1)[:, 0]
        return functional.grid_sample(self.images, places, align_corners=True)


def deskewed(images: Tensor) -> Tensor:
    """Return the images centred on their ink, and sheared so that its axes are uncorrelated."""
    ink = _Ink(images)
    down, across = ink.rows - ink.row, ink.columns - ink.column
    shear = ink.mean(down * across) / ink.mean(down**2).clamp_min(1e-6)
    return ink.sampled_at(ink.columns + ink.column + shear * ink.rows, ink.rows + ink.row)


def resized(images: Tensor) -> Tensor:
    """Return the images centred on their ink, and scaled so that it has one height. Its width is
    pulled halfway to the usual one, so that a 1 stays narrower than a 0."""
    ink = _Ink(images)
    height = ink.mean((ink.rows - ink.row) ** 2).sqrt().clamp_min(LEAST_SD)
    width = ink.mean((ink.columns - ink.column) ** 2).sqrt().clamp_min(LEAST_SD)
    down = height / INK_HEIGHT
    across = down * (width / (USUAL_ASPECT * height)).sqrt()
    return ink.sampled_at(ink.column + across * ink.columns, ink.row + down * ink.rows)


def gaussian_windows(pixels: int, cells: int, sd: float) -> Tensor:
    """Return Gaussian windows [cells, pixels], centred on equal cells."""
    centres = (torch.arange(cells, dtype=torch.float64)[:, None] + 0.5) * pixels / cells - 0.5
    return (-(((torch.arange(pixels) - centres) / sd) ** 2) / 2).exp()


def orientations(images: Tensor, step: Mapping[str, Any]) -> Tensor:
    """Return each image's histograms of oriented gradients, centred and of unit length.

    Gradient magnitudes fall into soft bins of direction, and are pooled on a grid and raised to a
    power.
    """
    if images.ndim not in (3, 4):
        raise GibbscertError(
            "features need images, [height, width] or [channels, height, width], but rows have "
            f"shape {list(images.shape[1:])}. Remove `features` or reshape the data."
        )
    images = images if images.ndim == 4 else images[:, None]
    images = deskewed(images) if step["deskew"] else images
    images = resized(images) if step.get("resize") else images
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
