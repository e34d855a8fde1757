"""Compute the losses of `nn/cross_entropy.py` and their derivatives, with a row in each lane."""

from typing import NamedTuple

import numpy as np

from gibbscert.nn.compute.compiled.caching import inlined, inner
from gibbscert.nn.compute.compiled.groups import TILE
from gibbscert.nn.compute.compiled.vectors import (
    LANES,
    Array,
    Vector,
    clip,
    exp,
    full,
    if_less,
    load,
    log,
    store,
)

LABEL, TOLERANCE, WEIGHT, LOT = range(4)  # the lines of `KernelLoss.targets`
VALUE, PULL = -2, -1  # the last two lines of a tile's table, below those of the logits


class KernelLoss(NamedTuple):
    targets: np.ndarray  # [4, rows], in the groups' order; rows that fill a tile have no weight
    p_min: float
    soft: bool  # whether the floor of the probability is soft
    regression: bool
    least_pull: float  # see `PrunedForce`; with 0 the gradient is exact


@inlined
def _probability(regression: bool, targets: Array, row: int, table: Array, lane: int) -> Vector:
    """Return the label's probability p, and replace the logits by the derivative of -log p."""
    outputs, label = len(table) - 2, load(targets, LABEL, row)
    if regression:
        tolerance = load(targets, TOLERANCE, row)
        miss = (load(table, 0, lane) - label) / tolerance
        p = 1.0 / (miss * miss + 1.0)
        store(table, 0, lane, miss * p * 2.0 / tolerance)
        return p
    top, mass, p = load(table, 0, lane), full(0.0), full(0.0)
    for output in range(1, outputs):
        top = if_less(top, load(table, output, lane), load(table, output, lane), top)
    for output in range(outputs):
        odds = exp(load(table, output, lane) - top)
        store(table, output, lane, odds)
        mass = mass + odds
    inverse = 1.0 / mass
    for output in range(outputs):
        probability = load(table, output, lane) * inverse
        is_label = if_less((label - output) * (label - output), 0.5, 1.0, 0.0)
        p = p + probability * is_label
        store(table, output, lane, probability - is_label)
    return p


@inner
def tile_loss(loss: KernelLoss, first_row: int, table: Array) -> float:
    """Return the sum of one chain's losses on a tile, in float64.

    `table` is [outputs + 2, TILE]. Its logits are replaced by the loss's derivatives in them, and
    its line PULL is 0 for a row whose derivatives are all 0. A row's pull is 1 - p times its weight
    and the floor's slope.
    """
    targets, p_min, soft, regression, least_pull = loss
    outputs, per_nat = len(table) - 2, -1 / np.log(p_min)
    for lane in range(0, TILE, LANES):
        p = _probability(regression, targets, first_row + lane, table, lane)
        weight = load(targets, WEIGHT, first_row + lane)
        if soft:
            floored = p * (1 - p_min) + p_min
            slope = weight * p * (1 - p_min) / floored
        else:
            floored = if_less(p, p_min, p_min, p)
            slope = if_less(p_min, p, weight, 0.0)
        if least_pull:
            share = clip(slope * (1.0 - p) * (1 / least_pull), 0.0, 1.0)
            slope = if_less(load(targets, LOT, first_row + lane), share, slope / share, 0.0)
        store(table, outputs, lane, log(floored) * weight * -per_nat)
        store(table, outputs + 1, lane, slope + p * 0.0)  # a NaN is not left out
        for output in range(outputs):
            store(table, output, lane, load(table, output, lane) * slope * per_nat)
    total = 0.0
    for value in table[VALUE]:
        total += value
    return total
