"""Choose the back end that computes the exact loss and gradient."""

from collections.abc import Callable

from torch import Tensor, nn

from gibbscert.nn.compute.backends.activations import ACTIVATIONS
from gibbscert.nn.compute.backends.autograd import Risk
from gibbscert.nn.compute.backends.convolution import ConvRisk
from gibbscert.nn.compute.backends.perceptron import PerceptronRisk
from gibbscert.nn.cross_entropy import BoundedLoss
from gibbscert.nn.layout import Layout
from gibbscert.nn.networks import ACTIVATIONS as BUILT_IN_ACTIVATIONS
from gibbscert.nn.networks import Network

CONV_ROWS = 144  # the rows in a block, so that their patches and maps fit a core's cache
KERNEL_FROM = 10**7  # rows × weights, from which a job repays loading the compiled kernel
KERNEL_ROWS = 7680  # the rows in a block, which is one thread's share


def balancing_weights(y: Tensor, classes: int) -> Tensor:
    """Return weights under which each class with rows counts the same. A row's mean is 1."""
    counts = y.cpu().bincount(minlength=classes)
    return (len(y) / (counts.count_nonzero() * counts.clamp_min(1))).to(y.device)


def _is_plain_perceptron(module: nn.Module) -> bool:
    """Return whether the module is nothing but dense layers, with biases and known activations."""
    return (
        type(module) is Network
        and type(module.activation) in BUILT_IN_ACTIVATIONS.values()
        and not module.convolutions
        and not module.unit_length
        and all(layer.bias is not None for layer in module.layers)
    )


def suits_kernel(layout: Layout, x: Tensor) -> bool:
    """Return whether the compiled kernel takes this problem. Its size decides, never a timing."""
    large = len(x) * layout.size >= KERNEL_FROM
    return large and x.device.type == "cpu" and _is_plain_perceptron(layout.module)


def _implementation(layout: Layout, x: Tensor) -> tuple[type[Risk], int]:
    """Return the class of `Risk` that suits the module and device, and the rows in its blocks."""
    module, on_cpu = layout.module, x.device.type == "cpu"
    if suits_kernel(layout, x):
        from gibbscert.nn.compute.backends.compiled import CompiledRisk  # which imports numba

        return CompiledRisk, KERNEL_ROWS
    if type(module) is not Network or type(module.activation) not in ACTIVATIONS:
        return Risk, 1000 if on_cpu else 16384
    if any(layer.pooling == "max" for layer in module.convolutions):
        return Risk, 125 if on_cpu else 8192
    if module.convolutions:
        return ConvRisk, CONV_ROWS if on_cpu else 16384
    if not _is_plain_perceptron(module):
        return Risk, 1000 if on_cpu else 16384
    return PerceptronRisk, 12000 if on_cpu else 65536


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
    """Return the fastest `Risk` for the module, with blocks of rows that suit the device."""
    kind, block_rows = _implementation(layout, x)
    weights = balancing_weights(y, classes) if balance else None
    return kind(layout, loss, x, y, classes, block_rows, threads, weights)


def minibatch_total(
    layout: Layout, loss: BoundedLoss, x: Tensor, y: Tensor, classes: int
) -> Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]:
    """Return a function from the numbers of some rows, and weights, to their loss and gradient."""
    if suits_kernel(layout, x):
        from gibbscert.nn.compute.backends.compiled import CompiledRisk  # which imports numba

        return CompiledRisk(layout, loss, x, y, classes, KERNEL_ROWS).total_on

    def by_autograd(rows: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        return Risk(layout, loss, x[rows], y[rows], classes, len(rows)).total(weights)

    return by_autograd
