"""Ordinary training: Adam on the cross-entropy, with a Gaussian penalty."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gibbscert.models.graphs import Graphs
from gibbscert.models.layout import Layout
from gibbscert.models.warps import Warps, warped
from gibbscert.variational import optimisers

EPOCHS = 100
MOST_BATCHES = 50  # that an epoch counts for
BATCHES = 32, 512  # the least and the most rows


@dataclass(frozen=True)
class Recipe:
    """It minimises Σ_rows -log p + penalty·|w - centre|²/2."""

    penalty: float
    learning_rate: float
    steps: int
    batch_size: int | None = None
    centre: Tensor | float = 0.0
    class_weights: Tensor | None = None
    warps: Warps = field(default_factory=Warps)


def batch_size(rows: int) -> int:
    return min(rows, int(np.clip(rows // MOST_BATCHES, *BATCHES)))


def usual_steps(rows: int) -> int:
    return EPOCHS * int(np.clip(rows // batch_size(rows), 3, MOST_BATCHES))


def row_losses(layout: Layout, weights: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return functional.cross_entropy(layout.logits(weights, x), y, reduction="none")


def trained(
    layout: Layout,
    start: Tensor,
    rows: tuple[Tensor, Tensor],
    recipe: Recipe,
    generator: np.random.Generator,
) -> Tensor:
    """The weights at the end of a cosine schedule."""
    (x, y), graphs = rows, Graphs()
    size = min(len(y), recipe.batch_size or batch_size(len(y)))

    def gradient(weights: Tensor, batch: Tensor, inputs: Tensor) -> tuple[Tensor]:
        with torch.enable_grad():
            leaf = weights.detach().requires_grad_()
            losses = row_losses(layout, leaf, inputs, y[batch])
            if recipe.class_weights is not None:
                losses = losses * recipe.class_weights[y[batch]]
            [slope] = torch.autograd.grad(losses.mean(), leaf)
        return (
            slope.nan_to_num(0, 0, 0).add(weights - recipe.centre, alpha=recipe.penalty / len(y)),
        )

    weights, memory, batches = start.clone(), start.new_zeros(2, len(start)), list[Tensor]()
    for step in range(recipe.steps):
        if not batches:
            order = torch.from_numpy(generator.permutation(len(y))).to(x.device)
            batches = list(order[: len(y) // size * size].split(size))
        batch = batches.pop()
        inputs = x[batch]
        if any(recipe.warps):
            inputs = warped(inputs, recipe.warps.draw(generator, x, size))
        [slope] = graphs.call(gradient, weights, batch, inputs)
        rate = recipe.learning_rate * optimisers.cosine(step / recipe.steps)
        weights.sub_(optimisers.adam_direction(memory, slope, step + 1), alpha=rate)
    return weights
