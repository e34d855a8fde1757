"""Train one small ReLU network for each fold, in one batch and with early stopping."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gibbscert.methods.holdout.folds import Folded
from gibbscert.sampling.optimisers import adam_debiasing, adam_direction

HIDDEN = (64, 64)
RATE, DECAY = 0.015, 0.2  # AdamW's
WIDE = 100  # inputs, beyond which the rate falls
WARM_UP = 20  # steps
JITTER = 0.06  # the sd of the noise on a batch's inputs
EPOCHS, LOOKS = 50, 16  # a look is a step at which the networks are scored
PATIENCE, WORSE = 3, 1.05  # stop after 3 scorings without a gain, if 5% behind the best

Layers = list[tuple[Tensor, Tensor]]  # weights [folds, inputs, outputs], biases [folds, 1, outputs]


class FoldNetworks(NamedTuple):
    layers: Layers
    left_out: Tensor  # each scored row's logits from the network that did not see it
    score: float


def _layers(flat: Tensor, widths: Sequence[int], folds: int) -> Layers:
    shapes = [(folds, rows, b) for a, b in pairwise(widths) for rows in (a, 1)]
    parts = flat.split([math.prod(shape) for shape in shapes])
    views = [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]
    return list(zip(views[::2], views[1::2], strict=True))


def _first_weights(widths: Sequence[int], folds: int, generator: np.random.Generator) -> Tensor:
    """Return random initial weights, in which the last layer and the biases are 0."""
    flat = torch.zeros(folds * sum((a + 1) * b for a, b in pairwise(widths)))
    for weight, _ in _layers(flat, widths, folds)[:-1]:
        draw = generator.standard_normal(weight.shape) / weight.shape[1] ** 0.5
        weight.copy_(torch.from_numpy(draw))
    return flat


def _logits(layers: Layers, x: Tensor) -> Tensor:
    for depth, (weight, bias) in enumerate(layers):
        x = torch.baddbmm(bias, x.relu() if depth else x, weight)
    return x


def _left_out(layers: Layers, rows: Folded, features: nn.Module) -> Tensor:
    """Return each row's logits from the network of the fold that was trained without it."""
    logits = torch.zeros(len(rows.y), rows.classes)
    for k in range(rows.folds):
        own = [(weight[k, None], bias[k, None]) for weight, bias in layers]
        logits[rows.fold == k] = _logits(own, features(rows.x[rows.fold == k])[None])[0]
    return logits


def _batches(rows: Folded, steps: int, size: int, generator: np.random.Generator) -> Tensor:
    """Return each network's rows, one epoch after another, as [steps, folds, size]."""

    def epochs(own: np.ndarray) -> Iterator[np.ndarray]:
        return (generator.permutation(own) for _ in range(-(-steps * size // len(own))))

    seen = (np.flatnonzero(rows.fold.numpy() != k) for k in range(rows.folds))
    orders = [np.concatenate([*epochs(own)])[: steps * size].reshape(steps, size) for own in seen]
    return torch.from_numpy(np.stack(orders, 1).astype(np.int32))


def _schedule(rows: int) -> tuple[int, int]:
    """Return the number of steps, and the number of rows in a batch."""
    size = min(rows, int(np.clip(rows // 200, 96, 512)))
    return int(np.clip(EPOCHS * rows // size, 200, min(8000, 1900 + rows // 50))), size


def fitted_networks(
    rows: Folded, scored: Folded, features: nn.Module, generator: np.random.Generator
) -> FoldNetworks:
    """Return the networks at their best score, with weights averaged over the recent steps.

    They are scored on `scored`, which holds some or all of the rows.
    """
    widths = [features(rows.x[:1]).shape[1], *HIDDEN, rows.classes]
    (steps, size), top = _schedule(len(rows.y)), RATE * min(1.0, WIDE / widths[0]) ** 0.5
    looks = set(np.geomspace(10, steps, LOOKS).round().astype(int).tolist())
    weights = _first_weights(widths, rows.folds, generator)
    average, memory = weights.clone(), weights.new_zeros(2, len(weights))
    best, behind = FoldNetworks([], torch.zeros(0), math.inf), 0
    for step, batch in enumerate(_batches(rows, steps, size, generator), 1):
        noise = generator.standard_normal((*batch.shape, rows.x.shape[1]), np.float32)
        x = features(rows.x[batch].add_(torch.from_numpy(noise), alpha=JITTER))
        with torch.enable_grad():
            leaf = weights.detach().requires_grad_()
            logits = _logits(_layers(leaf, widths, rows.folds), x).mT
            losses = functional.cross_entropy(logits, rows.y[batch], reduction="none")
            [slope] = torch.autograd.grad((losses * rows.weights[batch]).mean(), leaf)
        rate = top * min(1, step / WARM_UP, 2 * (1 - step / steps) + 0.01)
        direction = adam_direction(memory, slope.nan_to_num_(0, 0, 0))
        weights.mul_(1 - rate * DECAY).sub_(direction, alpha=rate * adam_debiasing(step))
        average.lerp_(weights, min(1, max(0.01, 5 / step)))
        if step in looks:
            layers = _layers(average.clone(), widths, rows.folds)
            left_out = _left_out(layers, scored, features)
            score, behind = float(scored.brier(left_out)), behind + 1
            if score < best.score:
                best, behind = FoldNetworks(layers, left_out, score), 0
            elif behind >= PATIENCE and score > WORSE * best.score:
                break
    return best
