"""Compute a perceptron's force in float16, for a GPU's tensor cores.

Rows, weights, activations and deltas are rounded, and every product is summed in float32. The rows
are turned into the first layer's basis once, so a step never turns that layer. A CPU rounds in the
same places and multiplies in float32.
"""

import torch
from torch import Tensor
from torch.nn import functional

from gibbscert.nn.compute.backends.activations import Gates
from gibbscert.nn.compute.backends.autograd import summed
from gibbscert.nn.compute.backends.perceptron import PerceptronRisk
from gibbscert.nn.compute.coordinates import Coordinates

ALIGNMENT = 16  # cuBLAS is fastest on rows whose length is a multiple of this
# A weight's gradient sums over all rows, and a GPU works on one such product with few of its
# processors. So a block's rows are cut into slabs, until a batch has this many products.
PRODUCTS, MOST_SLABS = 128, 16
ROW_MULTIPLE = MOST_SLABS * ALIGNMENT


def _wide(a: Tensor, b: Tensor) -> Tensor:
    """Return a batch of products of float16 matrices, in float32."""
    return torch.bmm(a, b, out_dtype=torch.float32) if a.is_cuda else a.float() @ b.float()


def _narrow(a: Tensor, b: Tensor) -> Tensor:
    """Return a batch of products of float16 matrices, rounded to float16."""
    return torch.bmm(a, b) if a.is_cuda else _wide(a, b).half()


class Float16Force:
    """This computes the force in float16. Activations are [slabs·chains, width, rows of a slab]."""

    name = "float16"

    def __init__(self, risk: PerceptronRisk, coordinates: Coordinates) -> None:
        """Keep a float16 copy of the rows, rotated into the first layer's basis and padded."""
        self.risk = risk
        self.coordinates, basis = coordinates.without_first_basis()
        self.columns, blank_rows = risk.x[0].numel() + 1, -len(risk) % ROW_MULTIPLE
        shape = len(risk) + blank_rows, self.columns + -self.columns % ALIGNMENT
        self.x = risk.x.new_zeros(shape, dtype=torch.float16)
        for x, place in zip(risk.blocks, self.x.split(risk.block_rows), strict=False):
            x = functional.pad(x.flatten(1), (0, 1), value=1.0)
            place[: len(x), : self.columns] = x if basis is None else x @ basis
        self.truth = functional.pad(risk.one_hot(risk.y), (0, blank_rows))

    def _block(
        self, x: Tensor, truth: Tensor, first: Tensor, rest: list[list[Tensor]], gates: Gates
    ) -> list[Tensor]:
        """Return a block's loss, then its gradients from the last layer's bias to the first."""
        chains = len(first)
        slabs = min(MOST_SLABS, 2 ** max(0, (PRODUCTS // chains).bit_length() - 1))
        x = x.view(slabs, -1, x.shape[1])
        truth = truth.unflatten(1, (slabs, -1)).transpose(0, 1)[:, None]

        def over_slabs(each: Tensor) -> Tensor:
            return each.unflatten(0, (slabs, chains)).sum(0)

        weights = [weight.half().repeat(slabs, 1, 1) for weight, _ in rest]
        out = (_narrow if rest else _wide)(first.flatten(0, 1).expand(slabs, -1, -1), x.mT)
        out, hidden = out.view(slabs * chains, -1, x.shape[1]), []
        for depth, (weight, (_, bias)) in enumerate(zip(weights, rest, strict=True)):
            hidden.append(gates.forward(out, depth))
            out = (_wide if depth == len(rest) - 1 else _narrow)(weight, hidden[-1][0])
            out.add_(bias.to(out.dtype).repeat(slabs, 1)[..., None])

        losses, delta = self.risk.weighted(out.unflatten(0, (slabs, chains)), truth)
        sums = [losses.mul_(truth.sum(2)).sum((0, 2), dtype=torch.float64)]  # blank rows count 0
        delta = delta.half().flatten(0, 1)
        for weight, (below, gate) in zip(reversed(weights), reversed(hidden), strict=True):
            sums.append(over_slabs(delta.sum(2, dtype=torch.float32)))
            sums.append(over_slabs(_wide(delta, below.mT)))
            delta = gates.back(_narrow(weight.mT, delta), gate)
        return [*sums, _wide(delta.view(slabs, -1, x.shape[1]), x).sum(0).view_as(first)]

    def total(self, weights: Tensor, ramp: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return estimates of n·L̃ and its gradient.

        `weights` come from `coordinates`, so the first layer's are still in its basis.
        """
        weight, bias, *later = self.risk.layout.split(weights).values()
        first = torch.cat([weight, bias[..., None]], 2).half()
        first = functional.pad(first, (0, self.x.shape[1] - self.columns))
        rest = [later[k : k + 2] for k in range(0, len(later), 2)]
        gates = Gates(self.risk.activation, ramp, torch.float16)
        rows = max(1, self.risk.block_rows // ROW_MULTIPLE) * ROW_MULTIPLE
        blocks = zip(self.x.split(rows), self.truth.split(rows, 1), strict=True)
        value, *later, front = summed(self._block(x, y, first, rest, gates) for x, y in blocks)
        gradients = (front[..., : self.columns - 1], front[..., self.columns - 1], *later[::-1])
        return value, torch.cat([each.flatten(1) for each in gradients], 1)
