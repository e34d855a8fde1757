"""Draw random tensors on the device that uses them."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from gibbscert.base.streams import Streams

Law = Literal["normal", "uniform"]


def fill_by_numpy(out: Tensor, stream: Streams, law: Law) -> None:
    """Fill `out` on a CPU, where PyTorch keeps only 32 bits of a seed and streams would collide."""
    generator, array = stream.generator(), out.numpy()
    draw = generator.standard_normal if law == "normal" else generator.random
    draw(out=array, dtype=np.dtype(array.dtype))


def fill_by_torch(out: Tensor, stream: Streams, law: Law) -> None:
    """Fill `out` on a GPU, whose generator is counter-based and takes a key of 64 bits."""
    generator = torch.Generator(out.device).manual_seed(stream.seed() % 2**64)
    (out.normal_ if law == "normal" else out.uniform_)(generator=generator)


def fill(out: Tensor, stream: Streams, law: Law) -> None:
    (fill_by_numpy if out.device.type == "cpu" else fill_by_torch)(out, stream, law)


class Noise:
    """This draws random tensors, in which each stream fills its share of the leading axis.

    A share is one path, or a whole batch of chains.

    The numbers depend on the streams' names, the shape and the kind of device, and on no state. So
    a name gives the same numbers whenever it is asked, and each use needs a `child` of its own.
    """

    def __init__(self, *streams: Streams) -> None:
        self.streams = streams

    def child(self, *name: int | float | str) -> "Noise":
        return Noise(*(stream.child(*name) for stream in self.streams))

    def fill(self, out: Tensor, law: Law = "normal") -> Tensor:
        for part, stream in zip(out.view(len(self.streams), -1), self.streams, strict=True):
            fill(part, stream.child(law), law)
        return out

    def normal(self, shape: Sequence[int], like: Tensor) -> Tensor:
        return self.fill(like.new_empty(shape))

    def uniform(self, shape: Sequence[int], like: Tensor) -> Tensor:
        return self.fill(like.new_empty(shape), "uniform")
