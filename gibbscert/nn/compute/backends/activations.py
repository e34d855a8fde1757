"""Apply and differentiate the activations that the hand-derived gradients support."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

NARROWEST_RAMP = 1e-4  # a narrower ramp's slope is too large for float16


class Activation(NamedTuple):
    apply: Callable[[Tensor], Tensor]  # in place
    back: Callable[[Tensor, Tensor], Tensor]  # δ·derivative, from δ and the output


def _tanh_(x: Tensor) -> Tensor:
    """Apply tanh in place. On a CPU it goes by the sigmoid, which is several times as fast."""
    quick = x.device.type == "cpu" and x.dtype == torch.float32
    return x.mul_(2).sigmoid_().mul_(2).sub_(1) if quick else x.tanh_()


ACTIVATIONS: dict[type, Activation] = {
    nn.ReLU: Activation(
        torch.relu_, lambda delta, out: torch.ops.aten.threshold_backward(delta, out, 0)
    ),
    nn.Tanh: Activation(_tanh_, torch.ops.aten.tanh_backward),
    nn.Sigmoid: Activation(torch.sigmoid_, torch.ops.aten.sigmoid_backward),
}


class Gates:
    """This applies the hidden layers' activations in one force, with or without a ramp.

    ReLU's derivative is a step, and the jumps that it gives the force limit a trajectory's step
    size. The ramp clamp(a/(2w) + ½, 0, 1) takes its place in the backward pass. It does the same
    work as the step on a pre-activation a that crosses all of it, so energy is still conserved.
    """

    def __init__(self, activation: Activation, ramp: Tensor | None, dtype: torch.dtype) -> None:
        """Take from `ramp` the half-width w for each hidden layer. An empty one smooths nothing."""
        self._activation, self._slopes = activation, []
        if ramp is not None and len(ramp):  # hardsigmoid(x) is clamp(x/6 + ½, 0, 1)
            self._slopes = list((3 / ramp.clamp_min(NARROWEST_RAMP)).to(dtype))
        self.smoothed = bool(self._slopes)

    def forward(self, before: Tensor, layer: int) -> tuple[Tensor, Tensor]:
        """Return the activation's output, which overwrites `before`, and the gate for `back`."""
        if not self.smoothed:
            out = self._activation.apply(before)
            return out, out
        gate = functional.hardsigmoid(before * self._slopes[layer], inplace=True)
        return self._activation.apply(before), gate

    def back(self, delta: Tensor, gate: Tensor) -> Tensor:
        return delta.mul_(gate) if self.smoothed else self._activation.back(delta, gate)
