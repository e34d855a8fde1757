"""Choose coordinates for a structured prior, whose weights are any function of v = zQᵀ.

Q is orthogonal, so z and v are both N(0, I), and nothing here can make a certificate wrong.
"""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from gibbscert.base.streams import Streams
from gibbscert.nn.compute.backends.autograd import Risk
from gibbscert.nn.compute.coordinates import Block, Coordinates
from gibbscert.nn.compute.layer_inputs import CHUNK, CURVATURE_ROWS, LayerInputs, eigenbasis
from gibbscert.nn.prior import Prior
from gibbscert.nn.structure import Structure

PROBES = 32  # gradients of rows with random signs, whose mean square estimates the curvature


def _layers(inputs: LayerInputs, structure: Structure) -> Iterator[tuple[int, list[str]]]:
    """Yield the layers whose coordinates get a rotation Q, each as its index in `inputs.blocks`
    and the names of the parameters that Q rotates.

    These are the dense and convolutional layers that `blocks_of` accepts, unless the user's own map
    makes their weight. Q rotates a matrix with a row for each output unit, and the bias is one more
    column of it. A low-rank weight has a row for each rank instead, so its bias is left out, as is
    a bias that the user's map makes.
    """
    names, places = list(structure.shapes), inputs.risk.layout.split(torch.arange(inputs.size))
    first = {int(own.flatten()[0]): name for name, own in zip(names, places.values(), strict=True)}
    for index, block in enumerate(inputs.blocks):
        if block.layer is None or (weight := first[int(block.places[0, 0])]) not in structure.parts:
            continue
        bias = first[int(block.places[0, -1])] if block.layer.bias is not None else None
        shares = bias in structure.parts and not structure.parts[weight].options.rank
        yield index, [weight, bias] if bias and shares else [weight]


class StructuredGeometry(Coordinates):
    """These are the coordinates for a structured prior.

    A layer's basis comes from its inputs after the prior's scales and smoothing, since those are
    what v multiplies.
    """

    def __init__(self, risk: Risk, prior: Prior, bases: Sequence[Tensor] | None = None) -> None:
        """Split v into a block for each layer and one for the rest, and find the layers' bases."""
        assert prior.structure is not None
        self.risk, self.of_weights, self._structure = risk, prior, prior.structure
        inputs, places = LayerInputs(risk), prior.structure.places()
        layers = dict(_layers(inputs, prior.structure))
        blocks = [
            Block(torch.cat([places[name] for name in names], 1), inputs.blocks[index].layer)
            for index, names in layers.items()
        ]
        if bases is None:
            moments = inputs.moments(prior)
            bases = [self._basis(inputs.blocks[k], layers[k], moments[k]) for k in layers]
        self.bases = [q.to(prior.mean.device) for q in bases]
        rest = torch.ones(prior.structure.size, dtype=torch.bool)
        for block in blocks:
            rest[block.places] = False
        blocks.append(Block(rest.nonzero().T, None))  # one row, which keeps its axes
        mean, scale = prior.gaussian
        white = Prior(mean, scale.expand(*prior.scale.shape[:-1], -1))
        super().__init__(blocks, white, [*self.bases, None])

    def _basis(self, block: Block, names: list[str], moment: Tensor) -> Tensor:
        """Return the eigenbasis of a layer's input `moment`, after scaling and smoothing."""
        part = self._structure.parts[names[0]]
        columns = part.inputs + len(names) - 1
        scales = torch.atleast_2d(self.of_weights.scale)[0, block.places.to(moment.device)]
        factor = torch.eye(columns).to(moment)
        factor[: part.inputs, : part.inputs] = part.smoothed(factor[: part.inputs, : part.inputs])
        factor = factor * scales.square().mean(0).sqrt()[:columns]
        return eigenbasis(factor @ moment[:columns, :columns] @ factor.T)

    def latent(self, z: Tensor) -> Tensor:
        return super().weights(z)

    def weights(self, z: Tensor) -> Tensor:
        return self.of_weights.weights(self.latent(z))

    def pull_back(self, gradient: Tensor, z: Tensor) -> Tensor:
        return super().pull_back(self.of_weights.pull_back(gradient, self.latent(z)), z)

    def without_first_basis(self) -> tuple[Coordinates, None]:
        return self, None

    def _probes(self, weights: Tensor, stride: int) -> Iterator[Tensor]:
        """Yield gradients in the weights, with random signs on every `stride`-th row.

        In expectation their squares add up to the squares of those rows' own gradients.
        """
        risk, generator = self.risk, Streams("curvature").generator()
        chunks = list(
            zip(risk.x[::stride].split(CHUNK), risk.y[::stride].split(CHUNK), strict=True)
        )
        repeats = -(-PROBES // len(chunks))
        for x, y in chunks:
            signs = torch.from_numpy(generator.choice([-1.0, 1.0], (repeats, len(x)))).to(weights)
            with torch.enable_grad():
                leaf = weights.detach().requires_grad_()
                logits = risk.layout.logits(leaf, x).T
                by_row = (logits * risk.curvature_seed(logits.detach(), y)).sum(0)
                sums = signs @ by_row / repeats**0.5
                found = [torch.autograd.grad(each, leaf, retain_graph=True)[0] for each in sums]
            yield from found

    def curvature(self, z: Tensor) -> Tensor:
        """Return the Fisher information of n·L̃ along each axis of z, alike for a layer's units."""
        n = len(self.risk)
        stride = max(1, n // CURVATURE_ROWS)
        total = torch.zeros_like(z, dtype=self.prior.mean.dtype)
        with torch.enable_grad():
            leaf = self.latent(z).requires_grad_()
            weights = self.of_weights.weights(leaf)
            for each in zip(*(self._probes(w.detach(), stride) for w in weights), strict=True):
                moved = (weights * torch.stack(each)).sum()
                [slope] = torch.autograd.grad(moved, leaf, retain_graph=True)
                total += super().pull_back(slope, z).square()
        parts = (
            part.unflatten(1, block.places.shape).mean(1).repeat(1, len(block.places))
            for part, block in zip(total.split(self.sizes, 1), self.blocks, strict=True)
        )
        factor = self.risk.loss.ceiling * n / len(range(0, n, stride))
        return factor * torch.cat(list(parts), 1).nan_to_num(0, 0)
