"""Choosing the implementation of the loss and its gradient."""

from torch import Tensor

from gibbscert.models.conv_risk import ConvRisk
from gibbscert.models.fast_risk import ACTIVATIONS, FastRisk
from gibbscert.models.layout import Layout
from gibbscert.models.loss import BoundedLoss
from gibbscert.models.mixed_risk import MixedRisk
from gibbscert.models.networks import Network
from gibbscert.models.processor import processor
from gibbscert.models.products import NARROW
from gibbscert.models.risk import Risk

CONV_ROWS = 144  # whose patches and maps fit a core's cache
MIXED_FROM = 10**8  # rows × weights; below it a gradient's time does not go into products


def balancing_weights(y: Tensor, classes: int) -> Tensor:
    """With them each class that has rows counts the same, and a row counts 1 on average."""
    counts = y.cpu().bincount(minlength=classes)
    return (len(y) / (counts.count_nonzero() * counts.clamp_min(1))).to(y.device)


def _implementation(layout: Layout, x: Tensor, rough_force: bool) -> tuple[type[Risk], int]:
    """And the rows in its blocks."""
    module, on_cpu = layout.module, x.device.type == "cpu"
    if type(module) is not Network or type(module.activation) not in ACTIVATIONS:
        return Risk, 1000 if on_cpu else 16384
    if any(layer.pooling == "max" for layer in module.convolutions):
        return Risk, 125 if on_cpu else 8192
    if module.convolutions:
        return ConvRisk, CONV_ROWS if on_cpu else 16384
    if not on_cpu:
        return FastRisk, 65536
    if next(iter(layout.shapes.values()))[0] <= NARROW:  # its sparse products lead any dense one
        return FastRisk, 12000 if x[0].numel() <= NARROW else 4000
    if rough_force and processor().bfloat16 and len(x) * layout.size >= MIXED_FROM:
        return MixedRisk, 3000
    return FastRisk, 2000 if processor().xeon else 1000


def make_risk(
    layout: Layout,
    loss: BoundedLoss,
    x: Tensor,
    y: Tensor,
    classes: int,
    threads: int = 1,
    *,
    rough_force: bool = False,
    balance: bool = False,
) -> Risk:
    """The fastest `Risk` that can differentiate the module, with blocks that suit the device.

    With `rough_force` the gradient may be approximate. The loss and the logits never are.
    """
    kind, block_rows = _implementation(layout, x, rough_force)
    weights = balancing_weights(y, classes) if balance else None
    return kind(layout, loss, x, y, classes, block_rows, threads, weights)
