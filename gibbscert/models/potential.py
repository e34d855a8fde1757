"""The potential U = nλ·L̃ of a network, as the sampler sees it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gibbscert.models.geometry import Geometry
from gibbscert.models.graphs import Graphs
from gibbscert.models.prior import Prior
from gibbscert.models.risk import Risk


class NetworkPotential:
    """U as a function of whitened coordinates z, whose prior is N(0, I)."""

    def __init__(
        self, risk: Risk, prior: Prior, lam: float, bases: Sequence[Tensor] | None = None
    ) -> None:
        self.risk, self.lam = risk, lam
        self.geometry = Geometry(risk, prior, bases)
        self.scale = prior.scale[self.geometry.order].double()
        self.graphs, self._block_rows = Graphs(), risk.block_rows

    def __call__(self, z: Tensor) -> tuple[Tensor, Tensor]:
        if self._block_rows != self.risk.block_rows:  # the rows that a graph reads have moved
            self.graphs, self._block_rows = Graphs(), self.risk.block_rows
        value, gradient = self.graphs.call(self._evaluate, z)
        return value, gradient

    def _evaluate(self, z: Tensor) -> tuple[Tensor, Tensor]:
        value, gradient = self.risk.total(self.geometry.weights(z))
        return self.lam * value, self.geometry.pull_back(gradient).double() * self.lam

    def curvature(self, z: Tensor) -> Tensor:
        each = [self.geometry.curvature(w) for w in self.geometry.weights(z)]
        return self.lam * torch.stack(each).mean(0).double()
