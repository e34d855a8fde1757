"""Define the two-dimensional risk of the thesis's section 4.1."""

import torch
from torch import Tensor

from gibbscert.sampling.potential import Energy, Force, Potential

BOX = ((15.0, 55.0), (0.001, 40.0))
PRIOR_MEAN = (36.0, 10.0)
_WELLS = torch.tensor(
    [[32, 20, 48, 32], [8.5, 3.5, 4.5, 2.3], [0.75, 0.5, 0.5, 0.3], [1.9, 1.6, 1.6, 1.6]],
    dtype=torch.float64,
)


def toy_risk(w: Tensor) -> Tensor:
    """Return R = (r + 0.03516)/3.8367 with r = -log Σ αᵢ·exp(-Eᵢ/βᵢ²). It is in [0, 1] on `BOX`."""
    centre, spread, alpha, beta = _WELLS
    mean, sd = w[..., :1], w[..., 1:].abs().clamp_min(BOX[1][0])
    energy = ((mean - centre) ** 2 + sd**2) / (2 * spread**2) - 0.5 + (spread / sd).log()
    return (0.03516 - (alpha.log() - energy / beta**2).logsumexp(-1)) / 3.8367


def toy_risk_and_gradient(w: Tensor) -> tuple[Tensor, Tensor]:
    leaf = w.detach().requires_grad_()
    risk = toy_risk(leaf)
    return risk.detach(), torch.autograd.grad(risk.sum(), leaf)[0]


class ToyPotential(Potential):
    """Here U is R on `BOX` and infinite outside, under the prior N(PRIOR_MEAN, variance·I)."""

    def __init__(self, variance: float) -> None:
        self.mean = torch.tensor(PRIOR_MEAN, dtype=torch.float64)
        self.scale = torch.full_like(self.mean, variance**0.5)

    def weights(self, z: Tensor) -> Tensor:
        return self.mean + self.scale * z

    def energy(self, z: Tensor) -> Energy:
        w, (low, high) = self.weights(z), torch.tensor(BOX).T
        return Energy(toy_risk(w).where(((low <= w) & (w <= high)).all(-1), torch.inf), w)

    def force(self, z: Tensor, ramp: Tensor | None = None) -> Force:
        risk, gradient = toy_risk_and_gradient(self.weights(z))
        return Force(risk, gradient * self.scale)
