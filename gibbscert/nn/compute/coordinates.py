"""Map weights to whitened coordinates z, where the prior is N(0, I) and the metric diagonal.

The metric is Kronecker-factored.

Its rows are written in a basis Q: w = μ₀ + σ·zQᵀ. Q is orthogonal and σ is constant on a layer, so
the prior of z is N(0, I) whatever data Q came from.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from gibbscert.nn.compute.products import product
from gibbscert.nn.layout import Layout
from gibbscert.nn.prior import Prior

WIDEST_BASIS = 4096  # a layer with more inputs keeps the coordinate axes


@dataclass(frozen=True)
class Block:
    """This holds the indices of one layer in the flat weights, as a matrix [units, columns].

    `layer` is None for a parameter that has no basis of its own.
    """

    places: Tensor
    layer: nn.Linear | nn.Conv2d | None


def blocks_of(layout: Layout) -> list[Block]:
    """Return a `Block` for each dense or convolutional layer, and one for each other parameter."""
    places, blocks = layout.split(torch.arange(layout.size)), []
    for name, layer in layout.module.named_modules():
        plain = isinstance(layer, nn.Conv2d) and layer.groups == 1
        if not isinstance(layer, nn.Linear | nn.Conv2d) or not (plain or layer.weight.ndim == 2):
            continue
        keys = [f"{name}.{role}".lstrip(".") for role in ("weight", "bias")]
        keys = keys[: 1 + (layer.bias is not None)]
        if all(key in places for key in keys) and layer.weight[0].numel() < WIDEST_BASIS:
            columns = [places.pop(key).reshape(len(layer.weight), -1) for key in keys]
            blocks.append(Block(torch.cat(columns, 1), layer))
    return blocks + [Block(rest.reshape(-1, 1), None) for rest in places.values()]


class Coordinates:
    """This maps between z and the flat weights. The prior's scale may have a row for each chain.

    `bases` has a Q for each block, or None to leave the block as it is.
    """

    def __init__(
        self, blocks: Sequence[Block], prior: Prior, bases: Sequence[Tensor | None]
    ) -> None:
        """Compute the permutation between the order of the flat weights and that of z."""
        self.blocks, self.prior, self._bases = blocks, prior, bases
        self.order = torch.cat([block.places.flatten() for block in blocks]).to(prior.mean.device)
        self.inverse = self.order.argsort()
        self.sizes = [block.places.numel() for block in blocks]

    def _turn(self, vectors: Tensor, back: bool) -> Tensor:
        """Return the vectors with each block rotated into its basis Q or, with `back`, out of
        it."""

        def turned(part: Tensor, q: Tensor) -> Tensor:
            return product(part.reshape(-1, len(q)), q.T if back else q).view(len(vectors), -1)

        pairs = zip(vectors.split(self.sizes, 1), self._bases, strict=True)
        return torch.cat([part if q is None else turned(part, q) for part, q in pairs], 1)

    def weights(self, z: Tensor) -> Tensor:
        """Return the flat weights [chains, size] at the whitened positions z."""
        turned = self._turn(z.to(self.prior.mean.dtype), back=True)
        return torch.addcmul(self.prior.mean, self.prior.scale, turned[:, self.inverse])

    def latent(self, z: Tensor) -> Tensor:
        """Return the vector that has a Gaussian prior and needs no basis: here, the weights."""
        return self.weights(z)

    def position(self, latent: Tensor) -> Tensor:
        """Return the z of a latent vector, in float64."""
        whitened = (latent.to(self.prior.mean) - self.prior.mean) / self.prior.scale
        return self._turn(whitened[:, self.order], back=False).double()

    def pull_back(self, gradient: Tensor, z: Tensor) -> Tensor:
        """Return ∂U/∂z at z, from the gradient ∂U/∂w."""
        return self._turn((gradient * self.prior.scale)[:, self.order], back=False)

    def without_first_basis(self) -> tuple["Coordinates", Tensor | None]:
        """Return coordinates that give wQ in place of the first layer's w, and that Q.

        They give the same outputs on rows [x, 1]·Q. A first layer that is too wide has no basis to
        leave out.
        """
        block, basis = self.blocks[0], self._bases[0]
        if block.layer is None or basis is None or block.places[0, 0] != 0:
            return self, None
        mean, places = self.prior.mean.clone(), block.places.to(basis.device)
        mean[places] = mean[places] @ basis
        prior = Prior(mean, self.prior.scale)
        return Coordinates(self.blocks, prior, [None, *self._bases[1:]]), basis
