"""The bases of a network's coordinates, and the curvature along them.

A layer's basis is the eigenbasis of A, the second moment of its inputs. Nothing here can make a
certificate wrong, only loose.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from gibbscert.compute.backends.autograd import Risk
from gibbscert.compute.backends.perceptron import PerceptronRisk
from gibbscert.compute.coordinates import Coordinates, blocks_of
from gibbscert.compute.products import product
from gibbscert.models.networks import Network
from gibbscert.models.prior import Prior

CURVATURE_ROWS = 2000
MOMENT_ROWS = 20000
CHUNK = 250  # rows
SMALL = 8192  # weights, up to which a perceptron takes the rows of a curvature in one chunk


def _design(layer: nn.Linear | nn.Conv2d, x: Tensor) -> Tensor:
    """What the layer's matrix multiplies: [rows, positions, columns]."""
    if isinstance(layer, nn.Conv2d):
        x = functional.pad(x, layer._reversed_padding_repeated_twice)
        x = functional.unfold(x, layer.kernel_size, layer.dilation, 0, layer.stride).mT
    else:
        x = x.reshape(len(x) if x.ndim > 1 else 1, -1, layer.in_features)
    return x if layer.bias is None else functional.pad(x, (0, 1), value=1.0)


def _exchangeable(moment: Tensor, units: int, positions: int = 1) -> Tensor:
    """`moment` averaged over all orders of the units. Its first columns are [positions, units].

    Each chain and path gives the hidden units other roles; this average suits all of them. A
    position in the image means the same in every chain, so positions are kept apart.
    """
    size, result = positions * units, moment.clone()
    inner = moment[:size, :size].reshape(positions, units, positions, units)
    same = inner.diagonal(dim1=1, dim2=3).sum(-1, dtype=torch.float64).to(moment)
    other = (inner.sum((1, 3)) - same) / max(1, units * (units - 1))
    eye = torch.eye(units).to(moment)
    result[:size, :size] = torch.kron(same / units, eye) + torch.kron(other, 1 - eye)
    edge = moment[:size, size:].unflatten(0, (positions, units)).mean(1).repeat_interleave(units, 0)
    result[:size, size:], result[size:, :size] = edge, edge.T
    return result


@dataclass(frozen=True)
class _Visit:
    """One layer on one chunk of rows."""

    block: int
    design: Tensor
    deltas: Tensor  # ∂loss/∂output, [rows, positions, units]
    hidden: bool  # whether the input depends on weights


def _note_call(
    calls: list[tuple[int, Tensor, Tensor]],
    block: int,
    _: nn.Module,
    inputs: Sequence[Tensor],
    output: Tensor,
) -> Tensor:
    if inputs and output.requires_grad:  # not so in a backbone that runs without autograd
        calls.append((block, inputs[0].clone(), output))
    return output.clone()  # an in-place activation must not overwrite the one that was noted


class Geometry(Coordinates):
    """The coordinates of one network, prior and data set."""

    def __init__(self, risk: Risk, prior: Prior, bases: Sequence[Tensor] | None = None) -> None:
        self.risk, self.prior, self.blocks = risk, prior, blocks_of(risk.layout)
        device = prior.mean.device
        self.bases = [q.to(device) for q in bases] if bases is not None else self._fit_bases()
        self._spectra: dict[int, Tensor] = {}
        super().__init__(self.blocks, prior, self.bases)

    def _visits(self, weights: Tensor, rows: int) -> Iterator[tuple[list[_Visit], Tensor]]:
        """For each chunk of about `rows` evenly spaced rows: its layers, and its gradient."""
        risk, stride = self.risk, max(1, len(self.risk) // rows)
        small = isinstance(risk, PerceptronRisk) and risk.layout.size <= SMALL
        chunk = 2 * CURVATURE_ROWS if small else CHUNK
        for x, y in zip(risk.x[::stride].split(chunk), risk.y[::stride].split(chunk), strict=True):
            calls: list[tuple[int, Tensor, Tensor]] = []
            with ExitStack() as hooks, torch.enable_grad():
                for index, block in enumerate(self.blocks):
                    if block.layer is not None:
                        note = partial(_note_call, calls, index)
                        hooks.enter_context(block.layer.register_forward_hook(note))
                leaf = weights.detach().requires_grad_()
                logits = risk.layout.logits(leaf, x).T
                seed = risk.loss.with_gradient(logits.detach(), risk.one_hot(y))[1]
                if risk.class_weights is not None:  # curvature squares it
                    seed = seed * risk.class_weights[y].sqrt()
                wanted = [leaf, *(output for *_, output in calls)]
                gradient, *deltas = torch.autograd.grad(
                    (logits * seed).sum(), wanted, materialize_grads=True
                )
            visits = []
            for (index, inputs, _), delta in zip(calls, deltas, strict=True):
                layer = self.blocks[index].layer
                assert layer is not None
                design = _design(layer, inputs.detach())
                delta = delta.flatten(2).mT if isinstance(layer, nn.Conv2d) else delta
                delta = delta.reshape(*design.shape[:2], -1)
                visits.append(_Visit(index, design, delta, inputs.requires_grad))
            yield visits, gradient

    def _moment(self, visit: _Visit) -> Tensor:
        """Σ over rows of the second moment of the layer's input."""
        flat, layer = visit.design.flatten(0, 1), self.blocks[visit.block].layer
        assert layer is not None
        moment = product(flat.T, flat) / visit.design.shape[1]
        if not visit.hidden:
            return moment
        module, inputs = self.risk.layout.module, layer.weight[0].numel()
        if isinstance(layer, nn.Conv2d):  # its columns are [units, positions]
            order = torch.arange(len(moment), device=moment.device)
            order[:inputs] = order[:inputs].view(layer.in_channels, -1).T.flatten().clone()
            positions, back = inputs // layer.in_channels, order.argsort()
            return _exchangeable(moment[order][:, order], layer.in_channels, positions)[back][
                :, back
            ]
        units = inputs
        if type(module) is Network and module.convolutions and layer is module.layers[0]:
            units = module.channels
        return _exchangeable(moment, units, inputs // units)

    def _typical_weights(self) -> Tensor:
        """The prior's mean; or a fixed draw if that is zero, where every hidden unit is silent."""
        mean, scale = self.prior.mean, torch.atleast_2d(self.prior.scale)[0]
        if mean.any():
            return mean
        return scale * torch.randn(len(mean), generator=torch.Generator().manual_seed(0)).to(mean)

    def _fit_bases(self) -> list[Tensor]:
        columns = [block.places.shape[1] for block in self.blocks]
        moments = [self.prior.mean.new_zeros(size, size) for size in columns]
        for visits, _ in self._visits(self._typical_weights(), MOMENT_ROWS):
            for visit in visits:
                moments[visit.block] += self._moment(visit)
        bases = [torch.linalg.eigh(m.double().nan_to_num(0, 0, 0).cpu())[1] for m in moments]
        return [q.to(self.prior.mean).contiguous() for q in bases]

    def _spectrum(self, visit: _Visit) -> Tensor:
        """The diagonal of QᵀAQ."""
        q = self.bases[visit.block]
        if visit.hidden:
            return (product(self._moment(visit), q) * q).sum(0) / len(visit.design)
        if visit.block not in self._spectra:  # a first layer's inputs never change
            chunks = self._visits(self.prior.mean, CURVATURE_ROWS * 2)
            own = (v for visits, _ in chunks for v in visits if v.block == visit.block)
            moments, rows = zip(*((self._moment(v), len(v.design)) for v in own), strict=True)
            self._spectra[visit.block] = (product(sum(moments[1:], moments[0]), q) * q).sum(0)
            self._spectra[visit.block] /= sum(rows)
        return self._spectra[visit.block]

    def _fisher(self, weights: Tensor) -> Tensor:
        """The Fisher information of n·L̃ along the bases, at one vector of weights.

        For a linear layer it is c·diag(QᵀAQ), c = log(1/p_min)·Σ_rows |∂ℓ/∂output|² / units.
        Where weights are shared over positions, a row's gradient is summed before it is squared.
        """
        sums = [weights.new_zeros(block.places.shape[1]) for block in self.blocks]
        for visits, gradient in self._visits(weights, CURVATURE_ROWS):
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
        """That information along each axis of z, [chains, dimension]."""
        fisher = torch.stack([self._fisher(weights) for weights in self.weights(z)])
        return fisher * self.prior.scale[..., self.order].square()
