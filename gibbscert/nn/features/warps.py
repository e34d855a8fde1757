"""Augment training images by small random moves. Certified rows are never moved."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gibbscert.base.errors import GibbscertError


class Warps(NamedTuple):
    shift: int = 0  # whole pixels at most, so that a shift alone blurs nothing
    warp: float = 0.0  # the most by which an entry of the linear map differs from the identity's
    flip: bool = False  # left to right, half of the time

    def draw(self, generator: np.random.Generator, x: Tensor, rows: int) -> Tensor:
        """Return affine maps [rows, 2, 3] for images like `x`, in coordinates from -1 to 1."""
        if x.ndim not in (3, 4):
            raise GibbscertError(
                f"shift, warp and flip need images, but the network's rows have shape "
                f"{list(x.shape[1:])}. Remove them."
            )
        linear = np.eye(2) + generator.uniform(-self.warp, self.warp, (rows, 2, 2))
        if self.flip:
            linear[:, :, 0] *= generator.choice([-1, 1], (rows, 1))
        pixels = generator.integers(-self.shift, self.shift + 1, (rows, 2))
        moves = 2 * pixels / [x.shape[-1], x.shape[-2]]
        return torch.from_numpy(np.dstack([linear, moves])).to(x)


def warped(x: Tensor, maps: Tensor) -> Tensor:
    images = x.reshape(len(x), -1, *x.shape[-2:])
    grid = functional.affine_grid(maps, list(images.shape), align_corners=False)
    moved = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
    return moved.view_as(x)
