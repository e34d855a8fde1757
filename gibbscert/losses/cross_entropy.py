"""The cross-entropy, bounded to [0, 1]."""

import math
from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class BoundedLoss:
    """-log(q) / log(1/p_min), where q is the true class's probability p with a floor.

    The hard floor is q = max(p, p_min), Eq 2.10 of the thesis. The soft floor is
    q = p_min + (1 - p_min)·p: smooth, and close to the 0-1 loss when p_min is large.
    Logits are [..., classes, rows] and `truth` is one-hot, [classes, rows].
    """

    p_min: float = 1e-4
    floor: str = "hard"

    @property
    def ceiling(self) -> float:
        return -math.log(self.p_min)

    def for_paths(self, p_min: float | None, lam: float) -> tuple["BoundedLoss", float]:
        """The loss and λ of an annealed path's U, given a design's soft floor, if it has one.

        λ is scaled so that a β weighs -log(q) the same under both floors.
        """
        if p_min is None:
            return self, lam
        soft = BoundedLoss(p_min, "soft")
        return soft, lam * soft.ceiling / self.ceiling

    def _floored(self, p: Tensor) -> Tensor:
        if self.floor == "hard":
            return p.clamp_min(self.p_min)
        return self.p_min + (1 - self.p_min) * p

    def __call__(self, logits: Tensor, truth: Tensor) -> Tensor:
        """The loss of each row."""
        return self._floored((logits.softmax(-2) * truth).sum(-2)).log() / -self.ceiling

    def with_gradient(self, logits: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
        """The loss of each row, and its derivative in that row's logits."""
        probabilities = logits.softmax(-2)
        p = (probabilities * truth).sum(-2)
        q = self._floored(p)
        slope = (p > self.p_min).to(p.dtype) if self.floor == "hard" else (1 - self.p_min) * p / q
        gradient = probabilities.sub_(truth).mul_(slope.div_(self.ceiling).unsqueeze(-2))
        return q.log_().div_(-self.ceiling), gradient
