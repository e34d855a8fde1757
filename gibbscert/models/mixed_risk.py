"""An exact loss with a cheaper gradient: back-propagation in bfloat16, on the rows that pull.

Any force that depends on the position alone is valid, in a Metropolised trajectory and on a
Langevin path. The forward pass stays in float32. It gives U, and in bfloat16 it would flip one ReLU
in a thousand, which costs more acceptance than the time that it saves.
"""

import math

import torch
from torch import Tensor

from gibbscert.models.fast_risk import FastRisk, Layers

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


class MixedRisk(FastRisk):
    """For a perceptron on a CPU.

    Each row has a fixed lot in (0, 1). A row that pulls with a share s < 1 of WEAK is left out
    unless s exceeds its lot, and then counts 1/s times, so the weak rows' sum is right on average.
    """

    def reblock(self, block_rows: int) -> None:
        super().reblock(block_rows)
        self.coarse = [
            torch.cat([x.flatten(1) - self.background, x.new_ones(len(x), 1)], 1).bfloat16()
            for x in self.blocks
        ]
        multiples = torch.arange(1, len(self) + 1, dtype=torch.float64) * GOLDEN_RATIO
        self.lots = multiples.frac().float().split(block_rows)

    def _backward(self, block: int, chains: int, first: Tensor, rest: Layers) -> list[Tensor]:
        logits, _, inputs = self._forward(block, chains, first, rest)
        losses, delta = self.weighted(logits, self.truths[block])
        sums = [losses.sum(-1, dtype=torch.float64)]

        share = (delta.amin(1) * (-self.loss.ceiling / WEAK)).clamp_max(1)
        pulling = share > self.lots[block]
        delta.mul_(torch.where(pulling, share.reciprocal(), 0)[:, None])
        rows = _padded_places(pulling.any(0))
        delta = delta.mT.index_select(1, rows).bfloat16()

        for (weight, _), below in zip(reversed(rest), reversed(inputs), strict=True):
            below = below.transpose(0, 1).index_select(0, rows).bfloat16().transpose(0, 1)
            below = below.contiguous()
            sums += [delta.sum(1).float(), _product(delta.mT, below).float()]
            delta = self.derivative(_product(delta, weight.bfloat16()), below)
        delta = delta.transpose(0, 1).flatten(1)
        return [*sums, (self.coarse[block].index_select(0, rows).T @ delta).float()]
