"""Present a network's loss to the samplers as the potential U = nλ·L̃."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor

from gibbscert.nn.compute import stiffness
from gibbscert.nn.compute.backends.autograd import Risk
from gibbscert.nn.compute.forces import Backend, Float32Force, fastest_force, force_at, halves_of
from gibbscert.nn.compute.geometry import Geometry
from gibbscert.nn.compute.structured import StructuredGeometry
from gibbscert.nn.prior import Prior
from gibbscert.sampling.potential import Energy, Force, Layer, Potential


class NetworkPotential(Potential):
    """This is U as a function of the whitened coordinates z, whose prior is N(0, I).

    The energy is always `risk`'s, in float32 and summed in float64, and its outputs are the logits.
    With `fast` the force is the device's quickest that passes a check.
    """

    def __init__(
        self,
        risk: Risk,
        prior: Prior,
        lam: float,
        bases: Sequence[Tensor] | None = None,
        *,
        fast: bool = False,
    ) -> None:
        """Choose the coordinates and the force. `lam` is λ, and `bases` are computed if None."""
        self.risk, self.prior, self.lam = risk, prior, lam
        self.geometry = (StructuredGeometry if prior.structure else Geometry)(risk, prior, bases)
        self.scale = torch.atleast_2d(self.geometry.prior.scale)[0, self.geometry.order].double()
        self.backend: Backend = (fastest_force if fast else Float32Force)(risk, self.geometry)
        blocks = self.geometry.blocks
        whole = not prior.structure and all(block.layer is not None for block in blocks)
        self.layered = risk.perceptron is not None and whole and len(blocks) > 1

    @property
    def revision(self) -> int:
        return self.risk.revision

    def energy(self, z: Tensor) -> Energy:
        logits = self.risk.logits(self.geometry.weights(z))
        return Energy(self.lam * self.risk.value(logits), logits)

    def force(self, z: Tensor, ramp: Tensor | None = None) -> Force:
        value, gradient = force_at(self.backend, z, ramp)
        return Force(self.lam * value, gradient.mul_(self.lam).double())

    def halves(self) -> list[Potential]:
        def driven_by(backend: Backend) -> Potential:
            half = copy.copy(self)
            half.backend = backend
            return half

        return [driven_by(backend) for backend in halves_of(self.backend)]

    def curvature(self, z: Tensor) -> Tensor:
        return self.lam * self.geometry.curvature(z).double()

    def layers(self, z: Tensor, inverse_root_mass: Tensor) -> list[Layer]:
        """Return each layer's size and stiffness, if all have a basis in a deep perceptron.

        Any other network, or one without a hidden layer, gets an empty list.
        """
        if not self.layered:
            return []
        found = stiffness.stiffness_by_layer(self.risk, self.geometry, z[:1], inverse_root_mass)
        return list(map(Layer, self.geometry.sizes, (self.lam * top for top in found)))

    def kink_speeds(self, z: Tensor, inverse_root_mass: Tensor) -> Tensor:
        if stiffness.has_kinks(self.risk):
            return stiffness.kink_speeds(self.risk, self.geometry, z[:1], inverse_root_mass)
        return super().kink_speeds(z, inverse_root_mass)
