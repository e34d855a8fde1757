"""Compute the gradient of the built-in convolutional networks, by formulas derived by hand.

A block is [channels, height, width, rows]. With the rows last, patches are copied in long runs, and
the filters and both directions of a pooling are matrix products that stay in the cache.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product as pairs

import torch
from torch import Tensor, nn
from torch.nn import functional

from gibbscert.nn.compute.backends.activations import ACTIVATIONS
from gibbscert.nn.compute.backends.autograd import Risk, joined
from gibbscert.nn.compute.products import product
from gibbscert.nn.convolutions import Convolution
from gibbscert.nn.networks import SHORTEST, Network


def _each_times(matrix: Tensor, stack: Tensor) -> Tensor:
    return product(matrix.expand(len(stack), -1, -1), stack)


class _Pass:
    """This takes one block of rows through one network. Each step records its backward step."""

    def __init__(self, parameters: Sequence[Tensor], activation: nn.Module) -> None:
        self._parameters: Iterator[Tensor] = iter(parameters)
        self._activate, self._derivative = ACTIVATIONS[type(activation)]
        self._back: list[Callable[[Tensor], Tensor]] = []
        self._gradients: list[Tensor] = []

    def gradient(self, delta: Tensor) -> Tensor:
        """Return the gradient in the flat weights, from the derivative in the logits."""
        while self._back:
            delta = self._back.pop()(delta)
        return torch.cat([each.flatten() for each in reversed(self._gradients)])

    def patches(self, x: Tensor, layer: Convolution) -> Tensor:
        """Return the patches that the layer's filters see, as [channels·kernel², places·rows]."""
        kernel, stride, edge = layer.kernel, layer.stride, layer.padding
        x = functional.pad(x, (0, 0, edge, edge, edge, edge)) if edge else x
        height, width = layer.sides

        def back(delta: Tensor) -> Tensor:
            """Return the derivative in the layer's input, by adding up the overlapping patches."""
            parts, total = (
                delta.view(len(x), kernel, kernel, height, width, -1),
                torch.zeros_like(x),
            )
            for i, j in pairs(range(kernel), repeat=2):
                total[:, i::stride, j::stride][:, :height, :width].add_(parts[:, i, j])
            return total[:, edge : x.shape[1] - edge, edge : x.shape[2] - edge]

        if self._back:  # the images need no derivative
            self._back.append(back)
        patches = x.unfold(1, kernel, stride).unfold(2, kernel, stride).permute(0, 4, 5, 1, 2, 3)
        return patches.contiguous().view(len(x) * kernel**2, -1)

    def affine(self, x: Tensor, layer: nn.Linear | nn.Conv2d, pieces: int = 1) -> Tensor:
        """Apply the layer's weights and bias.

        The weights' gradient is a long sum, which is three times as fast in `pieces`.
        """
        weight, first = next(self._parameters).flatten(1), not self._back
        gradients = self._gradients  # to hold `self` would make a cycle, and delay freeing it

        def back(delta: Tensor) -> Tensor:
            """Record the gradients of the bias and weights, and return the derivative in `x`."""
            if layer.bias is not None:
                gradients.append(delta.sum(1))
            left, right = (t.view(len(t), pieces, -1).transpose(0, 1) for t in (delta, x))
            gradients.append(product(left, right.mT).sum(0))
            return delta if first else product(weight.T, delta)

        self._back.append(back)
        out = product(weight, x)
        return out if layer.bias is None else out.add_(next(self._parameters)[:, None])

    def activate(self, x: Tensor) -> Tensor:
        out, derivative = self._activate(x), self._derivative
        self._back.append(lambda delta: derivative(delta.view_as(out), out))
        return out

    def pool(self, maps: Tensor, down: Tensor, across: Tensor) -> Tensor:
        """Pool the maps [filters, places·rows] into a block."""
        (cells, height), (columns, width), filters = down.shape, across.shape, len(maps)

        def back(delta: Tensor) -> Tensor:
            delta = _each_times(across.T, delta.reshape(filters * cells, columns, -1))
            return _each_times(down.T, delta.view(filters, cells, -1))

        self._back.append(back)
        x = _each_times(down, maps.view(filters, height, -1))
        x = _each_times(across, x.view(filters * cells, width, -1))
        return x.view(filters, cells, columns, -1)

    def power(self, x: Tensor, power: float, offset: float) -> Tensor:
        out = x.add_(offset) ** power
        self._back.append(lambda delta: (out / x).mul_(delta).mul_(power))
        return out

    def flatten(self, x: Tensor) -> Tensor:
        """Return the block as [places·channels, rows]."""
        moved = x.permute(1, 2, 0, 3)
        self._back.append(lambda delta: delta.view(moved.shape).permute(2, 0, 1, 3))
        return moved.reshape(-1, x.shape[-1])

    def unit_length(self, x: Tensor) -> Tensor:
        """Return each row's features centred and scaled to length 1."""
        out = x - x.mean(0)
        stretch = out.square().sum(0).add_(SHORTEST**2).rsqrt_()

        def back(delta: Tensor) -> Tensor:
            along = (delta * out).sum(0)
            return delta.sub_(delta.mean(0)).addcmul_(out, along, value=-1).mul_(stretch)

        self._back.append(back)
        return out.mul_(stretch)


class ConvRisk(Risk):
    """This computes a `Network` whose convolutions all pool linearly, one chain at a time."""

    def reblock(self, block_rows: int) -> None:
        """Split the rows into blocks, and keep a copy of each with the rows on the last axis."""
        super().reblock(block_rows)
        network = self.layout.module
        assert isinstance(network, Network)
        self.network = network
        self.convolutions = [
            (layer, [each.to(self.x).contiguous() for each in layer.windows()])
            for layer in network.convolutions
            if isinstance(layer, Convolution)
        ]
        self.images: list[Tensor] = []  # frees the old copy first
        self.images = [
            x.reshape(-1, *network.image_shape).movedim(0, -1).contiguous() for x in self.blocks
        ]

    def _forward(self, parameters: Sequence[Tensor], block: int) -> tuple[Tensor, _Pass]:
        """Return one network's logits on a block, and the record that back-propagation needs."""
        x, steps = self.images[block], _Pass(parameters, self.network.activation)
        for layer, windows in self.convolutions:
            x = steps.affine(steps.patches(x, layer), layer.filters, pieces=layer.sides[0])
            x = steps.pool(steps.activate(x), *windows)
            if layer.power != 1:
                x = steps.power(x, layer.power, layer.offset)
        x = steps.flatten(x)
        if self.network.unit_length:
            x = steps.unit_length(x)
        for depth, dense in enumerate(self.network.layers):
            assert isinstance(dense, nn.Linear)
            x = steps.affine(steps.activate(x) if depth else x, dense)
        return x, steps

    def _block_total(self, parameters: Sequence[Tensor], block: int) -> tuple[Tensor, Tensor]:
        logits, steps = self._forward(parameters, block)
        losses, delta = self.weighted(logits, self.truths[block])
        return losses.sum(dtype=torch.float64), steps.gradient(delta)

    def _block_logits(self, weights: Tensor, block: int) -> Tensor:
        each = (list(self.layout.split(w).values()) for w in weights)
        return torch.stack([self._forward(parameters, block)[0] for parameters in each])

    def _group_logits(self, weights: Tensor) -> Tensor:
        return joined(list(self.each_block(partial(self._block_logits, weights))), -1)

    def total(self, weights: Tensor, ramp: Tensor | None = None) -> tuple[Tensor, Tensor]:
        values = weights.new_zeros(len(weights), dtype=torch.float64)
        gradients = torch.zeros_like(weights)
        for chain, own in enumerate(weights):
            work = partial(self._block_total, list(self.layout.split(own).values()))
            for value, gradient in self.each_block(work):
                values[chain].add_(value)
                gradients[chain].add_(gradient)
        return values, gradients
