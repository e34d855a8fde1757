"""Hold the training rows in folds, and score predictions for rows that a model did not see."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Folded(NamedTuple):
    x: Tensor
    y: Tensor
    weights: Tensor  # of the rows, 1 on average
    fold: Tensor
    folds: int
    classes: int

    def first(self, rows: int) -> "Folded":
        x, y, weights, fold = (each[:rows] for each in (self.x, self.y, self.weights, self.fold))
        return Folded(x, y, weights, fold, self.folds, self.classes)

    def brier(self, logits: Tensor) -> Tensor:
        """Return the Brier score of logits [..., rows, classes]. No outlier can dominate it."""
        off = logits.softmax(-1) - functional.one_hot(self.y, self.classes)
        return torch.mean(off.square().sum(-1).nan_to_num(2) * self.weights, -1)
