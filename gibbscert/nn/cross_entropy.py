"""Compute the cross-entropy loss, bounded to [0, 1], and its counterpart for a regression."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

NARROWEST = 1e-3  # the least tolerance, over the labels' spread; a percentage of 0 would be less


@dataclass(frozen=True)
class BoundedLoss:
    """This loss is -log(q) / log(1/p_min), where q is the true class's probability p with a floor.

    The hard floor is q = max(p, p_min), Eq 2.10 of the thesis. The soft floor is q = p_min + (1 -
    p_min)·p: smooth, and close to the 0-1 loss when p_min is large. Logits are [..., classes, rows]
    and `truth` is one-hot, [classes, rows].
    """

    p_min: float = 1e-4
    floor: str = "hard"

    @property
    def ceiling(self) -> float:
        return -math.log(self.p_min)

    def for_paths(self, p_min: float | None, lam: float) -> tuple["BoundedLoss", float]:
        """Return the loss and λ of an annealed path's U, with the soft floor `p_min` if one is
        given.

        λ is scaled so that a β weighs -log(q) the same under both floors.
        """
        if p_min is None:
            return self, lam
        soft = replace(self, p_min=p_min, floor="soft")
        return soft, lam * soft.ceiling / self.ceiling

    def _floored(self, p: Tensor) -> Tensor:
        if self.floor == "hard":
            return p.clamp_min(self.p_min)
        return self.p_min + (1 - self.p_min) * p

    def _slope(self, p: Tensor, q: Tensor) -> Tensor:
        """Return the derivative of the loss with respect to -log(p)."""
        slope = (p > self.p_min).to(p.dtype) if self.floor == "hard" else (1 - self.p_min) * p / q
        return slope.div_(self.ceiling)

    def truth(self, y: Tensor, classes: int) -> Tensor:
        """Return the labels in the form that the loss takes: one-hot, as [classes, rows]."""
        return (torch.arange(classes, device=y.device)[:, None] == y).float()

    def wrong(self, logits: Tensor, y: Tensor) -> Tensor:
        """Return whether each row is misclassified. A row with a NaN logit is."""
        top, label = logits.max(-2)  # argmax is slow on this axis
        return (label != y) | top.isnan()

    def __call__(self, logits: Tensor, truth: Tensor) -> Tensor:
        """Return the loss of each row."""
        return self._floored((logits.softmax(-2) * truth).sum(-2)).log() / -self.ceiling

    def with_gradient(self, logits: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
        """Return the loss of each row, and its derivative with respect to that row's logits."""
        probabilities = logits.softmax(-2)
        p = (probabilities * truth).sum(-2)
        q = self._floored(p)
        gradient = probabilities.sub_(truth).mul_(self._slope(p, q).unsqueeze(-2))
        return q.log_().div_(-self.ceiling), gradient


class ToleranceLoss(BoundedLoss):
    """This is the loss of a regression, with p = 1/(1 + r²) in place of a probability.

    r is the error of the last logit, in units of the tolerance.

    So p is ½ where a row becomes wrong, as it is for two classes. `truth` is [2, rows]: the labels
    and their tolerances.
    """

    def truth(self, y: Tensor, classes: int) -> Tensor:
        return torch.stack([y[:, 0], y[:, 1].clamp_min(NARROWEST)])

    def wrong(self, logits: Tensor, y: Tensor) -> Tensor:
        return ~((logits[..., -1, :] - y[:, 0]).abs() <= y[:, 1])

    def __call__(self, logits: Tensor, truth: Tensor) -> Tensor:
        r = (logits[..., -1, :] - truth[0]) / truth[1]
        return self._floored(1 / (1 + r.square())).log() / -self.ceiling

    def with_gradient(self, logits: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
        r = (logits[..., -1, :] - truth[0]) / truth[1]
        p = 1 / (1 + r.square())
        q, gradient = self._floored(p), torch.zeros_like(logits)
        gradient[..., -1, :] = self._slope(p, q) * 2 * r * p / truth[1]
        return q.log_().div_(-self.ceiling), gradient


def loss_for(keys: Mapping[str, Any], classes: int) -> BoundedLoss:
    """Return the loss that the config's `loss` keys describe. A regression has 0 classes."""
    return (BoundedLoss if classes else ToleranceLoss)(**keys)
