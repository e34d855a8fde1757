"""Choosing the implementation of the loss and its gradient."""

from torch import Tensor

from gibbscert.models.fast_risk import ACTIVATIONS, FastRisk
from gibbscert.models.layout import Layout
from gibbscert.models.loss import BoundedLoss
from gibbscert.models.mixed_risk import MixedRisk
from gibbscert.models.networks import Network
from gibbscert.models.processor import processor
from gibbscert.models.products import NARROW
from gibbscert.models.risk import Risk

MIXED_FROM = 10**8  # rows × weights; below it a gradient's time does not go into products


def make_risk(
    layout: Layout,
    loss: BoundedLoss,
    x: Tensor,
    y: Tensor,
    classes: int,
    threads: int = 1,
    *,
    rough_force: bool = False,
) -> Risk:
    """The fastest `Risk` that can differentiate the module, with blocks that suit the device.

    With `rough_force` the gradient may be approximate. The loss and the logits never are.
    """
    module, on_cpu = layout.module, x.device.type == "cpu"
    if type(module) is not Network or type(module.activation) not in ACTIVATIONS:
        return Risk(layout, loss, x, y, classes, 1000 if on_cpu else 16384)
    if module.conv is not None:
        return FastRisk(layout, loss, x, y, classes, 250 if on_cpu else 8192, threads)
    if not on_cpu:
        return FastRisk(layout, loss, x, y, classes, 65536, threads)
    if next(iter(layout.shapes.values()))[0] <= NARROW:  # its sparse products lead any dense one
        return FastRisk(layout, loss, x, y, classes, 4000, threads)
    if rough_force and processor().bfloat16 and len(y) * layout.size >= MIXED_FROM:
        return MixedRisk(layout, loss, x, y, classes, 3000, threads)
    return FastRisk(layout, loss, x, y, classes, 2000 if processor().xeon else 1000, threads)
