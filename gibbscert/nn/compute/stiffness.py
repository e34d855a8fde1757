"""Measure what limits the step size of a perceptron's chains: stiff layers, and ReLU's kinks.

Both are measured on some of the rows, at one chain. They tune a warm-up, and cannot make a
certificate wrong.
"""

from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn import functional

from gibbscert.base.streams import Streams
from gibbscert.nn.compute.backends.autograd import Risk
from gibbscert.nn.compute.coordinates import Coordinates
from gibbscert.sampling.noise import Noise

STIFFNESS_ROWS, SPEED_ROWS = 2000, 256
ITERATIONS = 6
NUDGE = 0.02  # the length of a finite difference, in units of the momentum


def _some(x: Tensor, rows: int) -> Tensor:
    return x[:: max(1, len(x) // rows)]


def _direction(like: Tensor) -> Tensor:
    return Noise(Streams("stiffness")).normal(like.shape, like)


def stiffness_by_layer(
    risk: Risk, coordinates: Coordinates, z: Tensor, inverse_root_mass: Tensor
) -> list[float]:
    """Return the largest eigenvalue of M^(-1/2)·G·M^(-1/2) within each block, by power iteration.

    G is the Gauss-Newton matrix of n·L̃ at z, which is [1, dimension].
    """
    x = _some(risk.x, STIFFNESS_ROWS)
    with torch.enable_grad():
        leaf = coordinates.weights(z)[0].requires_grad_()
        logits = risk.layout.logits(leaf, x)
    p, factor = logits.detach().softmax(1), len(risk) / len(x) / risk.loss.ceiling

    def times(direction: Tensor) -> Tensor:
        """Return the product of M^(-1/2)·G·M^(-1/2) with `direction`, by a finite difference."""
        [nudged] = coordinates.weights(z + NUDGE * inverse_root_mass * direction)
        change = (risk.layout.logits(nudged, x) - logits.detach()) / NUDGE
        seed = p * (change - (p * change).sum(1, keepdim=True))
        [gradient] = torch.autograd.grad(logits, leaf, seed, retain_graph=True)
        return factor * inverse_root_mass * coordinates.pull_back(gradient[None], z)

    found = []
    for size, end in zip(coordinates.sizes, accumulate(coordinates.sizes), strict=True):
        within = torch.zeros_like(z)
        within[:, end - size : end] = 1
        direction = within * _direction(z)
        for _ in range(ITERATIONS):
            direction = within * times(functional.normalize(direction))
        found.append(direction.norm())
    return torch.stack(found).nan_to_num(0, 0).tolist()


def kink_speeds(
    risk: Risk, coordinates: Coordinates, z: Tensor, inverse_root_mass: Tensor
) -> Tensor:
    """Return how far each hidden layer's pre-activations move in unit time, at a typical momentum.

    Each figure is a root mean square over rows and units.
    """
    weights = coordinates.weights(torch.cat([z, z + NUDGE * inverse_root_mass * _direction(z)]))
    parts = list(risk.layout.split(weights).values())
    assert risk.perceptron is not None
    hidden, speeds = risk.perceptron.dense_inputs(_some(risk.x, SPEED_ROWS)), []
    for weight, bias in zip(parts[:-2:2], parts[1:-2:2], strict=True):
        before = hidden @ weight.mT + bias[:, None]
        speeds.append((before[1] - before[0]).square().mean().sqrt() / NUDGE)
        hidden = before.relu()
    return torch.stack(speeds).nan_to_num(0, 0).double()


def has_kinks(risk: Risk) -> bool:
    """Return whether the network is a ReLU perceptron with a hidden layer, whose gradient jumps."""
    network = risk.perceptron
    return network is not None and type(network.activation) is nn.ReLU and len(network.layers) > 1
