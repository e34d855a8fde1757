"""Record the inputs of each linear or convolutional layer, and compute their second moments."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from gibbscert.nn.compute.backends.autograd import Risk
from gibbscert.nn.compute.coordinates import blocks_of
from gibbscert.nn.compute.products import product
from gibbscert.nn.networks import Network
from gibbscert.nn.prior import Prior

CURVATURE_ROWS = 2000
MOMENT_ROWS = 20000
CHUNK = 250  # rows
SMALL = 8192  # weights, up to which a perceptron takes the rows of a curvature in one chunk


def _design(layer: nn.Linear | nn.Conv2d, x: Tensor) -> Tensor:
    """Return the design matrix that the layer's weights multiply, [rows, positions, columns]."""
    if isinstance(layer, nn.Conv2d):
        x = functional.pad(x, layer._reversed_padding_repeated_twice)
        x = functional.unfold(x, layer.kernel_size, layer.dilation, 0, layer.stride).mT
    else:
        x = x.reshape(len(x) if x.ndim > 1 else 1, -1, layer.in_features)
    return x if layer.bias is None else functional.pad(x, (0, 1), value=1.0)


def _exchangeable(moment: Tensor, units: int, positions: int = 1) -> Tensor:
    """Return `moment` averaged over all permutations of the units.

    Its first columns are [positions, units].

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
class Visit:
    """This records one layer's inputs and derivatives on one chunk of rows."""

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
    """Append a layer's input and output to `calls`. This is a forward hook."""
    if inputs and output.requires_grad:  # not so in a backbone that runs without autograd
        calls.append((block, inputs[0].clone(), output))
    return output.clone()  # an in-place activation must not overwrite the one that was noted


def eigenbasis(moment: Tensor) -> Tensor:
    basis: Tensor = torch.linalg.eigh(moment.double().nan_to_num(0, 0, 0).cpu())[1]
    return basis.to(moment).contiguous()


def _typical_weights(prior: Prior) -> Tensor:
    """Return the prior's mean, or a fixed draw if it is zero and silences every hidden unit."""
    mean, scale = prior.mean, torch.atleast_2d(prior.scale)[0]
    if mean.any():
        return mean
    return scale * torch.randn(len(mean), generator=torch.Generator().manual_seed(0)).to(mean)


class LayerInputs:
    """This runs a network on its rows, and records what each of its layers receives."""

    def __init__(self, risk: Risk) -> None:
        self.risk, self.blocks, self.size = risk, blocks_of(risk.layout), risk.layout.size

    def visits(self, weights: Tensor, rows: int) -> Iterator[tuple[list[Visit], Tensor]]:
        """Yield each chunk's visits and gradient, over about `rows` evenly spaced rows."""
        risk, stride = self.risk, max(1, len(self.risk) // rows)
        small = risk.perceptron is not None and risk.layout.size <= SMALL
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
                seed = risk.curvature_seed(logits.detach(), y)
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
                visits.append(Visit(index, design, delta, inputs.requires_grad))
            yield visits, gradient

    def moment(self, visit: Visit) -> Tensor:
        """Return the second moment of the layer's input, summed over the visit's rows."""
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

    def moments(self, prior: Prior) -> list[Tensor]:
        """Return each block's second moment of inputs, at weights that are typical of the prior."""
        columns = [block.places.shape[1] for block in self.blocks]
        moments = [prior.mean.new_zeros(size, size) for size in columns]
        for visits, _ in self.visits(_typical_weights(prior), MOMENT_ROWS):
            for visit in visits:
                moments[visit.block] += self.moment(visit)
        return moments
