"""Choosing the back end of the exact loss and gradient."""

from torch import Tensor

from gibbscert.compute.backends.activations import ACTIVATIONS
from gibbscert.compute.backends.autograd import Risk
from gibbscert.compute.backends.convolution import ConvRisk
from gibbscert.compute.backends.perceptron import PerceptronRisk
from gibbscert.compute.processor import processor
from gibbscert.compute.products import NARROW
from gibbscert.losses.cross_entropy import BoundedLoss
from gibbscert.models.layout import Layout
from gibbscert.models.networks import Network

CONV_ROWS = 144  # whose patches and maps fit a core's cache
BFLOAT16_FROM = 10**8  # rows × weights; below it a gradient's time does not go into products


def balancing_weights(y: Tensor, classes: int) -> Tensor:
    """With them each class that has rows counts the same, and a row counts 1 on average."""
    counts = y.cpu().bincount(minlength=classes)
    return (len(y) / (counts.count_nonzero() * counts.clamp_min(1))).to(y.device)


def _narrow(layout: Layout) -> bool:
    """The sparse products of such a first layer lead any dense one."""
    return next(iter(layout.shapes.values()))[0] <= NARROW


def suits_bfloat16(layout: Layout, x: Tensor) -> bool:
    """Of a perceptron on a CPU."""
    return processor().bfloat16 and not _narrow(layout) and len(x) * layout.size >= BFLOAT16_FROM


def _implementation(layout: Layout, x: Tensor) -> tuple[type[Risk], int]:
    """And the rows in its blocks."""
    module, on_cpu = layout.module, x.device.type == "cpu"
    if type(module) is not Network or type(module.activation) not in ACTIVATIONS:
        return Risk, 1000 if on_cpu else 16384
    if any(layer.pooling == "max" for layer in module.convolutions):
        return Risk, 125 if on_cpu else 8192
    if module.convolutions:
        return ConvRisk, CONV_ROWS if on_cpu else 16384
    if not on_cpu:
        return PerceptronRisk, 65536
    if _narrow(layout):
        return PerceptronRisk, 12000 if x[0].numel() <= NARROW else 4000
    if suits_bfloat16(layout, x):
        return PerceptronRisk, 3000
    return PerceptronRisk, 2000 if processor().xeon else 1000


def make_risk(
    layout: Layout,
    loss: BoundedLoss,
    x: Tensor,
    y: Tensor,
    classes: int,
    threads: int = 1,
    *,
    balance: bool = False,
) -> Risk:
    """The fastest `Risk` that can differentiate the module, with blocks that suit the device."""
    kind, block_rows = _implementation(layout, x)
    weights = balancing_weights(y, classes) if balance else None
    return kind(layout, loss, x, y, classes, block_rows, threads, weights)
