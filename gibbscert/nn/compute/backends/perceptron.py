"""Compute the built-in perceptrons' exact gradient with PyTorch's operators, derived by hand.

It serves a GPU, and on a CPU the problems that are too small to repay loading the compiled kernel.
"""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from gibbscert.nn.compute.backends.activations import ACTIVATIONS, Gates
from gibbscert.nn.compute.backends.autograd import Risk, joined, summed
from gibbscert.nn.compute.products import product
from gibbscert.nn.networks import Network


class Layers(NamedTuple):
    """This holds the weights of a group of chains, layer by layer."""

    chains: int
    first: Tensor  # [inputs + 1, chains·width]
    rest: list[tuple[Tensor, Tensor]]  # weight and bias
    gates: Gates


class ForwardPass(NamedTuple):
    logits: Tensor
    inputs: list[Tensor]  # what each later layer multiplies, [chains, rows, width]
    gates: list[Tensor]  # what `Gates.back` needs for each, in the same shapes


class PerceptronRisk(Risk):
    """This back-propagates through a `Network` of dense layers, without autograd.

    The first layer of all chains is one product with the block, whose last column of ones meets the
    biases.
    """

    perceptron: Network

    def reblock(self, block_rows: int) -> None:
        """Split the rows into blocks, and keep a copy of each with a column of ones added."""
        super().reblock(block_rows)
        network = self.layout.module
        assert isinstance(network, Network)
        self.perceptron, self.activation = network, ACTIVATIONS[type(network.activation)]
        self.rows: list[Tensor] = []  # frees the old copy first
        self.rows = [
            functional.pad(network.dense_inputs(x), (0, 1), value=1.0) for x in self.blocks
        ]

    def _layers(self, weights: Tensor, ramp: Tensor | None) -> Layers:
        """Return the chains' flat weights by layer, with all first layers joined in one matrix."""
        parts = list(self.layout.split(weights).values())
        first = torch.cat([parts[0].flatten(0, 1), parts[1].reshape(-1, 1)], 1)
        rest = list(zip(parts[2::2], parts[3::2], strict=True))
        gates = Gates(self.activation, ramp, weights.dtype)
        return Layers(len(weights), first.T.contiguous(), rest, gates)

    def _forward(self, layers: Layers, block: int) -> ForwardPass:
        """Return the logits on a block, with the hidden values that back-propagation needs."""
        rows, out = len(self.blocks[block]), product(self.rows[block], layers.first)
        if not layers.rest:
            return ForwardPass(out.T.reshape(layers.chains, -1, rows).contiguous(), [], [])
        first = layers.gates.forward(out, 0)
        hidden = [[each.view(rows, layers.chains, -1).transpose(0, 1) for each in first]]
        for weight, bias in layers.rest[:-1]:
            before = product(hidden[-1][0], weight.mT).add_(bias[:, None])
            hidden.append(list(layers.gates.forward(before, len(hidden))))
        inputs, gates = map(list, zip(*hidden, strict=True))
        weight, bias = layers.rest[-1]
        return ForwardPass(product(weight, inputs[-1].mT).add_(bias[..., None]), inputs, gates)

    def _backward(self, layers: Layers, block: int) -> list[Tensor]:
        """Return a block's loss, then its gradients from the last layer's bias to the first."""

        def by_row(each: Tensor) -> Tensor:
            return each.transpose(0, 1).flatten(1)

        logits, inputs, gates = self._forward(layers, block)
        losses, delta = self.weighted(logits, self.truths[block])
        sums, delta = [losses.sum(-1, dtype=torch.float64)], delta.mT
        for depth in reversed(range(len(layers.rest))):
            sums += [delta.sum(1), product(delta.mT, inputs[depth])]
            delta = product(delta, layers.rest[depth][0])
            if depth:
                delta = layers.gates.back(delta, gates[depth])
        delta = layers.gates.back(by_row(delta), by_row(gates[0])) if gates else by_row(delta)
        return [*sums, product(delta.T, self.rows[block])]

    def _group_logits(self, weights: Tensor) -> Tensor:
        layers = self._layers(weights, None)
        return joined(list(self.each_block(lambda block: self._forward(layers, block).logits)), -1)

    def total(self, weights: Tensor, ramp: Tensor | None = None) -> tuple[Tensor, Tensor]:
        layers = self._layers(weights, ramp)
        value, *later, first = summed(self.each_block(partial(self._backward, layers)))
        gradients = (first[:, :-1], first[:, -1], *later[::-1])
        return value, torch.cat([each.reshape(layers.chains, -1) for each in gradients], 1)
