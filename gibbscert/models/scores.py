"""Mean losses and calibration from logits [chains, classes, rows]."""

import torch
from torch import Tensor

from gibbscert.models.loss import BoundedLoss

ECE_BINS = 15


def mean_losses(logits: Tensor, y: Tensor, loss: BoundedLoss) -> dict[str, Tensor]:
    """A row whose logits are not numbers has the largest loss."""
    truth = torch.arange(logits.shape[-2], device=y.device)[:, None] == y
    top, label = logits.max(-2)
    return {
        "zero_one": ((label != y) | top.isnan()).double().mean(-1),
        "cross_entropy": loss(logits, truth).nan_to_num(1.0).double().mean(-1).clamp(0, 1),
    }


def calibration_error(probabilities: Tensor, y: Tensor) -> Tensor:
    """ECE: |accuracy - confidence| within equal bins of confidence, weighted by their rows."""
    confidence, label = probabilities.cpu().nan_to_num(0.0).max(-2)
    excess = (label == y.cpu()).double() - confidence
    bins = (confidence * ECE_BINS).long().clamp_max(ECE_BINS - 1)
    return excess.new_zeros(len(excess), ECE_BINS).scatter_add_(1, bins, excess).abs().sum(1) / len(
        y
    )
