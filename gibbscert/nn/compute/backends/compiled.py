"""Compute the built-in perceptrons on a CPU, through the compiled kernel."""

import copy
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from gibbscert.base.streams import Streams
from gibbscert.nn.compute.backends.activations import NARROWEST_RAMP
from gibbscert.nn.compute.backends.autograd import Risk, joined
from gibbscert.nn.compute.compiled import activations, groups, losses, passes
from gibbscert.nn.compute.compiled.arrangement import (
    aligned_zeros,
    arrangement,
    chains_side_by_side,
)
from gibbscert.nn.compute.coordinates import Coordinates
from gibbscert.nn.cross_entropy import ToleranceLoss
from gibbscert.nn.networks import Network

SPARSE_BELOW = 0.5  # share of cells that differ from the background
LARGEST_BACKGROUND = 4  # as a multiple of the other cells' typical size
WEAK = 0.02  # a row pulls weakly if its class has all but this much of the probability
HALVED_FROM = 10  # the least cost of a pass over the rows, in changes of basis of the weights
GOLDEN_RATIO = (1 + 5**0.5) / 2  # its multiples spread evenly over (0, 1)
ACTIVATIONS: dict[type, int] = {
    nn.ReLU: activations.RELU,
    nn.Tanh: activations.TANH,
    nn.Sigmoid: activations.SIGMOID,
    nn.GELU: activations.GELU,
    nn.SiLU: activations.SILU,
}


def sparse_background(x: Tensor) -> float | None:
    """Return the value that most cells share, such as a normalised black pixel, if there is one.

    The kernel subtracts it from every cell. So a large one, such as -999999 for a missing value, is
    not taken: it would leave the other cells too few of their digits.
    """
    sample = x[:: max(1, len(x) // 500)].flatten()
    common = sample.median()
    others = sample[sample != common].abs()
    typical = min(1.0, float(others.median())) if len(others) else 1.0
    sparse = len(others) < SPARSE_BELOW * len(sample)
    return float(common) if sparse and common.abs() <= LARGEST_BACKGROUND * typical else None


class CompiledRisk(Risk):
    """This computes a perceptron's loss and gradient with the compiled kernel.

    A chain's results are the same to the last bit whichever chains share its pass.
    """

    perceptron: Network
    _inputs: groups.KernelInputs | None = None

    def reblock(self, block_rows: int) -> None:
        """Set the size of a block and, on the first call, convert the rows to the kernel's form."""
        super().reblock(block_rows + -block_rows % groups.TILE)
        if self._inputs is not None:
            return
        assert isinstance(self.layout.module, Network)
        network = self.perceptron = self.layout.module
        x = network.dense_inputs(self.x).contiguous()
        self._widths = (
            x.shape[1],
            *(len(layer.get_parameter("weight")) for layer in network.layers),
        )
        background = sparse_background(x)
        self._inputs = groups.inputs_of(x.numpy(), background or 0.0)
        truth = self.loss.truth(self.y, 0) if not self.classes else self.y.expand(2, -1)
        weights = torch.ones(len(x)) if self.class_weights is None else self.class_weights[self.y]
        lots = np.arange(1, len(x) + 1) * GOLDEN_RATIO % 1
        self._all_targets = np.vstack([truth, weights, lots]).astype(np.float32)
        if background is None:  # so that the halves are alike, however the file was ordered
            order = Streams("row order").generator().permutation(len(x))
        else:
            order = groups.alike_together(self._inputs, self._all_targets[losses.LABEL])
        self._take(order)

    def _take(self, order: np.ndarray) -> None:
        """Make the rows whose indices are in `order` the ones that the kernel computes on."""
        assert self._inputs is not None
        self._groups = groups.grouped(self._inputs, order)
        self._targets = self._all_targets.take(self._groups.order, 1)
        self._targets[losses.WEIGHT, len(order) :] = 0

    def total_on(self, rows: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Return the summed loss and its gradient on a minibatch, whose indices are `rows`."""
        batch = copy.copy(self)
        batch._take(rows.numpy())
        return batch.total(weights)

    @property
    def _used_inputs(self) -> float:
        """The mean number of inputs that a group of rows uses."""
        return len(self._groups.used) / (len(self._groups.starts) - 1)

    def is_worth_halving(self) -> bool:
        """Return whether the rows cost so much that a force on half of them is about half as dear.

        Every force also turns each layer's weights out of a basis, whatever the number of rows.
        """
        layers = list(pairwise(self._widths))
        of_a_row = self._used_inputs * self._widths[1] + sum(a * b for a, b in layers[1:])
        return len(self) * of_a_row >= HALVED_FROM * sum(a * a * b for a, b in layers)

    def groups(self, weights: Tensor) -> tuple[Tensor, ...]:
        """Split the chains' weights into the groups that the kernel computes fastest together."""
        widths, used = self._widths, self._used_inputs
        return tuple(
            part
            for group in super().groups(weights)
            for part in group.split(chains_side_by_side(widths, used, len(group)))
        )

    def _spans(self, half: int | None = None) -> list[passes.Span]:
        """Return the tiles in blocks. `half` 0 has only the even tiles, and 1 only the odd ones."""
        rows, tile = len(self._groups.order), groups.TILE
        first, step = (0, tile) if half is None else (half * tile, 2 * tile)
        block = self.block_rows * step // tile
        return [(at + first, min(at + block, rows), step) for at in range(0, rows, block)]

    def _layers(self, weights: Tensor, ramp: Tensor | None) -> passes.KernelLayers:
        """Return the chains' weights as the kernel reads them: packed as one wide network."""
        assert self._inputs is not None
        plan, widths = arrangement(self._widths, len(weights)), np.zeros(len(self._widths) - 2)
        if ramp is not None and len(ramp):
            widths[:] = ramp.clamp_min(NARROWEST_RAMP).numpy()
        memory = plan.pack(weights.detach().numpy(), float(self._inputs.background))
        activation = ACTIVATIONS[type(self.perceptron.activation)]
        return passes.KernelLayers(plan.table, memory, len(weights), activation, widths)

    @np.errstate(all="ignore")  # a diverging trajectory overflows, and is then rejected
    def _group_logits(self, weights: Tensor) -> Tensor:
        """Return the logits [chains, classes, rows] of one group of chains."""
        plan, layers = arrangement(self._widths, len(weights)), self._layers(weights, None)
        out = np.empty((len(weights) * self._widths[-1], len(self)), np.float32)

        def write(span: passes.Span) -> None:
            passes.write_logits(self._groups, span, layers, plan.workspace(), out)

        list(self.in_threads(write, self._spans()))
        if len(weights) > 1 and not np.isfinite(out).all():  # 0·∞ reaches the other chains
            return joined([self._group_logits(each) for each in weights.split(1)])
        return torch.from_numpy(out).view(len(weights), -1, len(self))

    @np.errstate(all="ignore")
    def total(
        self,
        weights: Tensor,
        ramp: Tensor | None = None,
        least_pull: float = 0.0,
        half: int | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Return n·L̃ and its gradient, which are exact unless `PrunedForce` passes the last two."""
        assert self._inputs is not None
        plan, layers = arrangement(self._widths, len(weights)), self._layers(weights, ramp)
        soft, regression = self.loss.floor == "soft", isinstance(self.loss, ToleranceLoss)
        loss = losses.KernelLoss(
            self._targets, float(self.loss.p_min), soft, regression, least_pull
        )

        def of_block(span: passes.Span) -> tuple[np.ndarray, np.ndarray]:
            sums = np.zeros(len(weights)), aligned_zeros(plan.gradient_size)
            work = plan.workspace()
            passes.add_gradient(self._inputs, self._groups, span, layers, loss, work, *sums)
            return sums

        blocks = self.in_threads(of_block, self._spans(half))
        values, gradient = next(blocks)
        for more_values, more_gradient in blocks:
            values += more_values
            gradient += more_gradient
        if len(weights) > 1 and not np.isfinite(values.sum() + gradient.sum()):
            alone = [self.total(each, ramp, least_pull, half) for each in weights.split(1)]
            return joined([value for value, _ in alone]), joined([slope for _, slope in alone])
        gradient = plan.unpack(gradient, float(self._inputs.background))
        return torch.from_numpy(values), torch.from_numpy(gradient)


@dataclass
class PrunedForce:
    """This force approximates the gradient by skipping most rows that are classified well.

    A row's pull is the size of its gradient, as `tile_loss` defines it. Each row has a fixed
    pseudo-random number in (0, 1), its lot. A row whose pull is a share s < 1 of WEAK is left out
    of the backward pass unless s exceeds its lot, and then counts 1/s times, so the weak rows' sum
    is right on average. Leaving them all out would bias the force towards small logits, and halve
    the acceptance rate.
    """

    risk: CompiledRisk
    coordinates: Coordinates
    half: int | None = None  # 0 or 1 for every other tile of rows, which then counts twice
    name = "pruned"

    def halves(self) -> list["PrunedForce"]:
        """Return the forces of the even and the odd tiles of rows, or none if rows are too few."""
        return [replace(self, half=half) for half in (0, 1) if self.risk.is_worth_halving()]

    def total(self, weights: Tensor, ramp: Tensor | None = None) -> tuple[Tensor, Tensor]:
        value, gradient = self.risk.total(weights, ramp, WEAK, self.half)
        return (value, gradient) if self.half is None else (2 * value, 2 * gradient)
