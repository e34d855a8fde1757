"""A perceptron's force for a CPU that multiplies bfloat16: back-propagation in that format, on the
rows with a large gradient and a sample of the others.

The forward pass stays in float32. In bfloat16 it would flip one ReLU in a thousand, which costs
more acceptance than the time that it saves.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from gibbscert.compute.backends.perceptron import Layers, PerceptronRisk
from gibbscert.compute.coordinates import Coordinates

WEAK = 0.01  # a row pulls weakly if its class has all but this much of the probability
ROW_MULTIPLE = 128  # each new shape of a product takes milliseconds to compile
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2  # its multiples spread evenly over (0, 1)


def _product(a: Tensor, b: Tensor) -> Tensor:
    """a @ b for each chain. The batched product of a single chain would copy its operands."""
    return (a[0] @ b[0])[None] if len(a) == 1 else a @ b


def _padded_places(wanted: Tensor) -> Tensor:
    """The places where `wanted` holds, and then others up to a multiple of ROW_MULTIPLE."""
    count = max(1, math.ceil(int(wanted.sum()) / ROW_MULTIPLE)) * ROW_MULTIPLE
    return torch.cat([wanted.nonzero(), (~wanted).nonzero()])[:count, 0]


class Bfloat16Force:
    """Each row has a fixed lot in (0, 1). A row that pulls with a share s < 1 of WEAK is left out
    unless s exceeds its lot, and then counts 1/s times, so the weak rows' sum is right on average.
    """

    name = "bfloat16"

    def __init__(self, risk: PerceptronRisk, coordinates: Coordinates) -> None:
        self.risk, self.coordinates = risk, coordinates
        self.x = torch.cat(
            [
                functional.pad(x.flatten(1) - risk.background, (0, 1), value=1.0).bfloat16()
                for x in risk.blocks
            ]
        )
        multiples = torch.arange(1, len(risk) + 1, dtype=torch.float64) * GOLDEN_RATIO
        self.lots = multiples.frac().float()

    def _backward(self, block: int, layers: Layers) -> list[Tensor]:
        risk = self.risk
        own = slice(block * risk.block_rows, (block + 1) * risk.block_rows)
        logits, inputs, gates = risk.forward(block, layers)
        losses, delta = risk.weighted(logits, risk.truths[block])
        sums = [losses.sum(-1, dtype=torch.float64)]

        share = (delta.amin(1) * (-risk.loss.ceiling / WEAK)).clamp_max(1)
        pulling = share > self.lots[own]
        delta.mul_(torch.where(pulling, share.reciprocal(), 0)[:, None])
        rows = _padded_places(pulling.any(0))
        delta = delta.mT.index_select(1, rows).bfloat16()

        def chosen(each: Tensor) -> Tensor:
            by_row = each.transpose(0, 1).index_select(0, rows).bfloat16()
            return by_row.transpose(0, 1).contiguous()

        for depth in reversed(range(len(layers.rest))):
            below = chosen(inputs[depth])
            gate = chosen(gates[depth]) if layers.gates.smoothed else below
            sums += [delta.sum(1).float(), _product(delta.mT, below).float()]
            delta = layers.gates.back(_product(delta, layers.rest[depth][0].bfloat16()), gate)
        delta = delta.transpose(0, 1).flatten(1)
        return [*sums, (self.x[own].index_select(0, rows).T @ delta).float()]

    def total(self, weights: Tensor, ramp: Tensor | None = None) -> tuple[Tensor, Tensor]:
        return self.risk.total_by(self._backward, weights, ramp)
