"""Train a network in the ordinary way: by Adam on the cross-entropy, with a Gaussian penalty."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gibbscert.nn.features.warps import Warps, warped
from gibbscert.nn.layout import Layout
from gibbscert.sampling import optimisers
from gibbscert.sampling.graphs import Resident

EPOCHS = 100
MOST_BATCHES = 50  # an epoch counts as at most so many steps
BATCHES = 32, 512  # the fewest and the most rows in a batch
NOISE, ROUNDED = 0.3, 0.1  # a regression's Laplace scale and smoothing, over the labels' spread


@dataclass(frozen=True)
class Recipe:
    """These settings define a training that minimises Σ_rows -log p + penalty·|w - centre|²/2."""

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
    """Return -log p for each row.

    A regression has a Laplace likelihood, smoothed at 0, and a row weighs more the narrower its
    tolerance is. `y` is then [rows, 2]: the labels and those weights.
    """
    logits = layout.logits(weights, x)
    if y.ndim == 1:
        return functional.cross_entropy(logits, y, reduction="none")
    return y[:, 1] * (((logits[:, -1] - y[:, 0]).square() + ROUNDED**2).sqrt() - ROUNDED) / NOISE


def weighted_labels(y: Tensor) -> Tensor:
    """Turn a regression's tolerances into the weights of `row_losses`. Classes are unchanged."""
    if y.ndim == 1:
        return y
    weights = (y[:, 1].median().clamp_min(1e-12) / y[:, 1]).clamp(0.1, 10)
    return torch.stack([y[:, 0], weights / weights.mean()], 1)


class _TrainingState(NamedTuple):
    weights: Tensor
    memory: Tensor  # Adam's running moments
    batch: Tensor  # the rows of the coming step
    maps: Tensor  # the affine maps that warp those rows; empty for none
    rate: Tensor


def _batches(
    x: Tensor, size: int, warps: Warps, generator: np.random.Generator
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield row indices and their warps without end. They go to the device an epoch at a time."""
    count = len(x) // size
    while True:
        order = torch.from_numpy(generator.permutation(len(x))[: count * size]).to(x.device)
        maps = warps.draw(generator, x, count * size) if any(warps) else x.new_zeros(len(order), 0)
        yield from zip(order.split(size), maps.split(size), strict=True)


def trained(
    layout: Layout,
    start: Tensor,
    rows: tuple[Tensor, Tensor],
    recipe: Recipe,
    generator: np.random.Generator,
) -> Tensor:
    """Return the weights at the end of a cosine schedule. On a GPU a step is one CUDA graph."""
    x, y = rows
    size = min(len(y), recipe.batch_size or batch_size(len(y)))

    def stepped(now: _TrainingState) -> _TrainingState:
        """Take one Adam step on the current minibatch, in place, and return the state."""
        inputs, labels = x[now.batch], y[now.batch]
        inputs = warped(inputs, now.maps) if any(recipe.warps) else inputs
        with torch.enable_grad():
            leaf = now.weights.detach().requires_grad_()
            losses = row_losses(layout, leaf, inputs, labels)
            if recipe.class_weights is not None:
                losses = losses * recipe.class_weights[labels]
            [slope] = torch.autograd.grad(losses.mean(), leaf)
        pull = now.weights - recipe.centre
        slope = slope.nan_to_num(0, 0, 0).add_(pull, alpha=recipe.penalty / len(y))
        now.weights.addcmul_(optimisers.adam_direction(now.memory, slope), now.rate, value=-1)
        return now

    batches = _batches(x, size, recipe.warps, generator)
    batch, maps = next(batches)
    memory, rate = start.new_zeros(2, len(start)), start.new_zeros(())
    training = Resident(_TrainingState(start, memory, batch, maps, rate))
    for step in range(recipe.steps):
        training.set(rate=recipe.learning_rate * optimisers.adam_factor(step, recipe.steps))
        training.apply(stepped)
        batch, maps = next(batches)
        training.set(batch=batch, maps=maps)
    return training.state.weights
