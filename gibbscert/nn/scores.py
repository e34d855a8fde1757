"""Turn what a module returns into logits, and logits into mean losses and a calibration error."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from gibbscert.base.errors import GibbscertError
from gibbscert.nn.cross_entropy import BoundedLoss

ECE_BINS, ECE_UNITS = 15, 2**32
ROUNDING = 1e-3  # logits that differ by more than this share of their size are not the same


def scores_in(output: Any) -> Tensor:
    """Return the tensor of logits in a module's output.

    That is the output itself, whatever is named `logits`, a dict's only tensor, or a tuple's first
    item.
    """
    if isinstance(output, Mapping):
        tensors = [value for value in output.values() if isinstance(value, Tensor)]
        found = output.get("logits", tensors[0] if len(tensors) == 1 else None)
    elif hasattr(output, "logits"):
        found = output.logits
    elif isinstance(output, tuple | list) and output:
        found = output[0]
    else:
        found = output
    if not isinstance(found, Tensor) or not found.is_floating_point():
        what = f"a {type(output).__name__}"
        if isinstance(output, Mapping):
            what += f" with the keys {list(output)[:10]}"
        elif isinstance(found, Tensor):
            what += f" of type {found.dtype}"
        raise GibbscertError(
            f"The model returns {what}. It must return floating-point logits: alone, first in a "
            "tuple, or under the name 'logits'."
        )
    return found


def logits_of(output: Any, x: Tensor) -> Tensor:
    """Return a module's output on `x` as logits [rows, classes]. One logit z becomes (0, z)."""
    logits = scores_in(output).reshape(x.shape[0], -1)
    return torch.cat([torch.zeros_like(logits), logits], 1) if logits.shape[1] == 1 else logits


def agree(first: Tensor, second: Tensor) -> bool:
    """Return whether two computations of logits [rows, classes] differ by rounding alone."""
    if first.shape != second.shape:
        return False
    first, second = first.detach().double(), second.detach().double()
    sizes = first.nan_to_num(0, 0, 0).abs().amax(1, keepdim=True)
    tolerance = ROUNDING * sizes.clamp_min(sizes.mean())
    same = (first == second) | (first.isnan() & second.isnan())
    return bool((same | ((first - second).abs() <= tolerance)).all())


def mean_losses(logits: Tensor, y: Tensor, loss: BoundedLoss) -> dict[str, Tensor]:
    """Return each chain's mean 0-1 loss and cross-entropy, from logits [chains, classes, rows].

    A row whose logits are NaN has the largest loss.
    """
    truth = loss.truth(y, logits.shape[-2])
    return {
        "zero_one": loss.wrong(logits, y).double().mean(-1),
        "cross_entropy": loss(logits, truth).nan_to_num(1.0).double().mean(-1).clamp(0, 1),
    }


def calibration_error(probabilities: Tensor, y: Tensor) -> Tensor:
    """Return each chain's expected calibration error (ECE).

    It is |accuracy - confidence| within equal bins of confidence, weighted by the bins' rows.
    """
    confidence, label = probabilities.nan_to_num(0.0).max(-2)
    excess = (label == y).double() - confidence
    bins = (confidence * ECE_BINS).long().clamp_max(ECE_BINS - 1)
    # In whole numbers, since a GPU adds them in no fixed order.
    units = (excess * ECE_UNITS).round().long()
    sums = units.new_zeros(len(units), ECE_BINS).scatter_add_(1, bins, units)
    return sums.abs().sum(1).double() / (ECE_UNITS * len(y))
