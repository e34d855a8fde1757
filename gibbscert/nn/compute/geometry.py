"""Choose the bases of a network's coordinates, and estimate the curvature along them.

A layer's basis is the eigenbasis of A, the second moment of its inputs. Nothing here can make a
certificate wrong, only loose.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from gibbscert.nn.compute.backends.autograd import Risk
from gibbscert.nn.compute.coordinates import Coordinates
from gibbscert.nn.compute.layer_inputs import CURVATURE_ROWS, LayerInputs, Visit, eigenbasis
from gibbscert.nn.compute.products import product
from gibbscert.nn.prior import Prior


class Geometry(Coordinates):
    """These are the coordinates for one network, Gaussian prior and data set."""

    def __init__(self, risk: Risk, prior: Prior, bases: Sequence[Tensor] | None = None) -> None:
        """Use the given `bases`, or compute each layer's from its inputs on the rows."""
        self.risk, self._inputs = risk, LayerInputs(risk)
        if bases is None:
            bases = list(map(eigenbasis, self._inputs.moments(prior)))
        self.bases = [q.to(prior.mean.device) for q in bases]
        self._spectra: dict[int, Tensor] = {}
        super().__init__(self._inputs.blocks, prior, self.bases)

    def _spectrum(self, visit: Visit) -> Tensor:
        """Return the diagonal of QᵀAQ for the visited layer."""
        q = self.bases[visit.block]
        if visit.hidden:
            return (product(self._inputs.moment(visit), q) * q).sum(0) / len(visit.design)
        if visit.block not in self._spectra:  # a first layer's inputs never change
            chunks = self._inputs.visits(self.prior.mean, CURVATURE_ROWS * 2)
            own = (v for visits, _ in chunks for v in visits if v.block == visit.block)
            moments, rows = zip(
                *((self._inputs.moment(v), len(v.design)) for v in own), strict=True
            )
            self._spectra[visit.block] = (product(sum(moments[1:], moments[0]), q) * q).sum(0)
            self._spectra[visit.block] /= sum(rows)
        return self._spectra[visit.block]

    def _fisher(self, weights: Tensor) -> Tensor:
        """Return the Fisher information of n·L̃ along the bases, at one vector of weights.

        For a linear layer it is c·diag(QᵀAQ), c = log(1/p_min)·Σ_rows |∂ℓ/∂output|² / units. Where
        weights are shared over positions, a row's gradient is summed before it is squared.
        """
        sums = [weights.new_zeros(block.places.shape[1]) for block in self.blocks]
        for visits, gradient in self._inputs.visits(weights, CURVATURE_ROWS):
            for visit in visits:
                if visit.design.shape[1] == 1:
                    scale = visit.deltas.square().sum() / visit.deltas.shape[-1]
                    sums[visit.block] += scale * self._spectrum(visit)
                else:
                    by_row = (visit.deltas.mT @ visit.design) @ self.bases[visit.block]
                    sums[visit.block] += by_row.square().sum(0).mean(0)
            for total, block in zip(sums, self.blocks, strict=True):
                if block.layer is None:
                    total += gradient[block.places.to(gradient.device)].square().mean()
        n = len(self.risk)
        share = len(range(0, n, max(1, n // CURVATURE_ROWS))) / n
        parts = [s.repeat(len(b.places)) for s, b in zip(sums, self.blocks, strict=True)]
        return torch.cat(parts).clamp_min(0).nan_to_num(0, 0) * (self.risk.loss.ceiling / share)

    def curvature(self, z: Tensor) -> Tensor:
        """Return the Fisher information of n·L̃ along each axis of z, as [chains, dimension]."""
        fisher = torch.stack([self._fisher(weights) for weights in self.weights(z)])
        return fisher * self.prior.scale[..., self.order].square()
