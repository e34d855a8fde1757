"""The gradient of the built-in perceptrons, derived by hand."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from gibbscert.models.networks import Network
from gibbscert.models.products import DenseRows, SparseRows, affine, product, sparse_background
from gibbscert.models.risk import Risk

Layers = list[tuple[Tensor, Tensor]]


def _tanh_(x: Tensor) -> Tensor:
    """By the sigmoid, whose kernel is several times as fast on a CPU."""
    return x.mul_(2).sigmoid_().mul_(2).sub_(1) if x.device.type == "cpu" else x.tanh_()


# Activations whose derivative follows from their output: (apply in place, δ·derivative).
ACTIVATIONS: dict[type, tuple[Callable[[Tensor], Tensor], Callable[[Tensor, Tensor], Tensor]]] = {
    nn.ReLU: (torch.relu_, lambda delta, out: torch.ops.aten.threshold_backward(delta, out, 0)),
    nn.Tanh: (_tanh_, torch.ops.aten.tanh_backward),
    nn.Sigmoid: (torch.sigmoid_, torch.ops.aten.sigmoid_backward),
}
CPU_COLUMNS = 128  # first-layer outputs, over the chains of a group, that fit a core's cache


class FastRisk(Risk):
    """Back-propagation through a `Network` of dense layers, without a tape.

    The first layer of all chains is one product with the block. Where most inputs share one value,
    that value moves into the bias and the product is sparse.
    """

    def reblock(self, block_rows: int) -> None:
        super().reblock(block_rows)
        network = self.layout.module
        assert isinstance(network, Network)
        self.activate, self.derivative = ACTIVATIONS[type(network.activation)]
        background = sparse_background(self.x) if self.x.device.type == "cpu" else None
        self.background = background or 0.0
        kind = DenseRows if background is None else SparseRows
        self.rows: list[DenseRows | SparseRows] = []  # frees the old copy first
        self.rows = [kind(x.flatten(1) - self.background) for x in self.blocks]

    def _layers(self, weights: Tensor) -> tuple[Tensor, Layers]:
        """The first layer as [inputs + 1, chains·width], and the others as (weight, bias)."""
        parts = list(self.layout.split(weights).values())
        weight, bias = parts[0].flatten(0, 1), parts[1].reshape(-1, 1)
        first = torch.cat([weight, bias + self.background * weight.sum(1, keepdim=True)], 1)
        return first.T.contiguous(), list(zip(parts[2::2], parts[3::2], strict=True))

    def _forward(
        self, block: int, chains: int, first: Tensor, rest: Layers
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Logits, the first layer's output, and each later layer's input [chains, rows, width]."""
        rows, out = len(self.blocks[block]), self.rows[block].times(first)
        if not rest:
            return out.T.reshape(chains, -1, rows).contiguous(), out, []
        inputs = [self.activate(out).view(rows, chains, -1).transpose(0, 1)]
        for weight, bias in rest[:-1]:
            inputs.append(self.activate(affine(inputs[-1], weight, bias)))
        weight, bias = rest[-1]
        return product(weight, inputs[-1].mT).add_(bias[..., None]), out, inputs

    def _backward(self, block: int, chains: int, first: Tensor, rest: Layers) -> list[Tensor]:
        """The block's loss, then its gradients from the last layer's bias to the first layer."""
        logits, out, inputs = self._forward(block, chains, first, rest)
        losses, delta = self.weighted(logits, self.truths[block])
        sums, delta, rows = [losses.sum(-1, dtype=torch.float64)], delta.mT, losses.shape[-1]
        for depth in reversed(range(len(rest))):
            sums += [delta.sum(1), product(delta.mT, inputs[depth])]
            delta = product(delta, rest[depth][0])
            if depth:
                delta = self.derivative(delta, inputs[depth])
        delta = delta.transpose(0, 1).reshape(rows, -1)
        delta = self.derivative(delta, out) if rest else delta
        return [*sums, self.rows[block].transposed_times(delta)]

    def _groups(self, weights: Tensor) -> tuple[Tensor, ...]:
        if weights.device.type != "cpu":
            return (weights,)
        width = next(iter(self.layout.shapes.values()))[0]
        return weights.split(max(1, CPU_COLUMNS // width))

    def _group_logits(self, weights: Tensor) -> Tensor:
        first, rest = self._layers(weights)
        blocks = self._each_block(lambda b: self._forward(b, len(weights), first, rest)[0])
        return torch.cat(list(blocks), -1)

    def _group_total(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        chains, (first, rest) = len(weights), self._layers(weights)
        blocks = self._each_block(lambda b: self._backward(b, chains, first, rest))
        sums = next(blocks)
        for terms in blocks:
            torch._foreach_add_(sums, terms)
        value, *later, joined = sums
        bias = joined[-1]
        weight = (joined[:-1] + self.background * bias).T
        return value, torch.cat([g.reshape(chains, -1) for g in (weight, bias, *later[::-1])], 1)

    def logits(self, weights: Tensor) -> Tensor:
        return torch.cat([self._group_logits(group) for group in self._groups(weights)])

    def total(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        values, gradients = zip(*map(self._group_total, self._groups(weights)), strict=True)
        return torch.cat(values), torch.cat(gradients)
