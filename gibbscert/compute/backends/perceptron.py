"""The exact gradient of the built-in perceptrons, derived by hand."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from gibbscert.compute.backends.activations import ACTIVATIONS, Gates
from gibbscert.compute.backends.autograd import Risk, joined, summed
from gibbscert.compute.products import DenseRows, SparseRows, affine, product, sparse_background
from gibbscert.models.networks import Network

CPU_COLUMNS = 128  # first-layer outputs, over the chains of a group, that fit a core's cache


class Layers(NamedTuple):
    """The networks of a group of chains."""

    chains: int
    first: Tensor  # [inputs + 1, chains·width]
    rest: list[tuple[Tensor, Tensor]]  # weight and bias
    gates: Gates


class Forward(NamedTuple):
    logits: Tensor
    inputs: list[Tensor]  # of each later layer, [chains, rows, width]
    gates: list[Tensor]  # of the same shapes


# A block's loss, then its gradients from the last layer's bias to the first layer.
Backward = Callable[[int, Layers], list[Tensor]]


class PerceptronRisk(Risk):
    """Back-propagation through a `Network` of dense layers, without a tape.

    The first layer of all chains is one product with the block. Where most inputs share one value,
    that value moves into the bias and the product is sparse.
    """

    def reblock(self, block_rows: int) -> None:
        super().reblock(block_rows)
        network = self.layout.module
        assert isinstance(network, Network)
        self.network, self.activation = network, ACTIVATIONS[type(network.activation)]
        may_be_sparse = self.x.device.type == "cpu" and not network.periodic
        background = sparse_background(self.x) if may_be_sparse else None
        self.background = background or 0.0
        kind = DenseRows if background is None else SparseRows
        self.rows: list[DenseRows | SparseRows] = []  # frees the old copy first
        self.rows = [kind(network.dense_inputs(x) - self.background) for x in self.blocks]

    def groups(self, weights: Tensor) -> tuple[Tensor, ...]:
        groups = super().groups(weights)
        if weights.device.type != "cpu":
            return groups
        cached = max(1, CPU_COLUMNS // next(iter(self.layout.shapes.values()))[0])
        return tuple(part for group in groups for part in group.split(cached))

    def _layers(self, weights: Tensor, ramp: Tensor | None) -> Layers:
        parts = list(self.layout.split(weights).values())
        weight, bias = parts[0].flatten(0, 1), parts[1].reshape(-1, 1)
        first = torch.cat([weight, bias + self.background * weight.sum(1, keepdim=True)], 1)
        rest = list(zip(parts[2::2], parts[3::2], strict=True))
        gates = Gates(self.activation, ramp, weights.dtype)
        return Layers(len(weights), first.T.contiguous(), rest, gates)

    def forward(self, block: int, layers: Layers) -> Forward:
        rows, out = len(self.blocks[block]), self.rows[block].times(layers.first)
        if not layers.rest:
            return Forward(out.T.reshape(layers.chains, -1, rows).contiguous(), [], [])
        first = layers.gates.forward(out, 0)
        hidden = [[each.view(rows, layers.chains, -1).transpose(0, 1) for each in first]]
        for weight, bias in layers.rest[:-1]:
            before = affine(hidden[-1][0], weight, bias)
            hidden.append(list(layers.gates.forward(before, len(hidden))))
        inputs, gates = map(list, zip(*hidden, strict=True))
        weight, bias = layers.rest[-1]
        return Forward(product(weight, inputs[-1].mT).add_(bias[..., None]), inputs, gates)

    def _backward(self, block: int, layers: Layers) -> list[Tensor]:
        def by_row(each: Tensor) -> Tensor:
            return each.transpose(0, 1).flatten(1)

        logits, inputs, gates = self.forward(block, layers)
        losses, delta = self.weighted(logits, self.truths[block])
        sums, delta = [losses.sum(-1, dtype=torch.float64)], delta.mT
        for depth in reversed(range(len(layers.rest))):
            sums += [delta.sum(1), product(delta.mT, inputs[depth])]
            delta = product(delta, layers.rest[depth][0])
            if depth:
                delta = layers.gates.back(delta, gates[depth])
        delta = layers.gates.back(by_row(delta), by_row(gates[0])) if gates else by_row(delta)
        return [*sums, self.rows[block].transposed_times(delta)]

    def _group_logits(self, weights: Tensor) -> Tensor:
        layers = self._layers(weights, None)
        return joined(list(self.each_block(lambda block: self.forward(block, layers).logits)), -1)

    def total_by(
        self, backward: Backward, weights: Tensor, ramp: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        layers = self._layers(weights, ramp)
        value, *later, first = summed(self.each_block(lambda block: backward(block, layers)))
        bias = first[-1]
        weight = (first[:-1] + self.background * bias).T
        gradients = (weight, bias, *later[::-1])
        return value, torch.cat([each.reshape(layers.chains, -1) for each in gradients], 1)

    def total(self, weights: Tensor, ramp: Tensor | None = None) -> tuple[Tensor, Tensor]:
        return self.total_by(self._backward, weights, ramp)
