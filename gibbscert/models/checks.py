"""A certificate is about a fixed function of one row and the weights. Is this module one?"""

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.dropout import _DropoutNd

from gibbscert.errors import GibbscertError

_MEND = "Call .eval() on the model first, or remove the layer."


def _check_layers(module: nn.Module) -> None:
    for name, layer in module.named_modules():
        what = f"The model's layer {name!r} ({type(layer).__name__})"
        if isinstance(layer, _DropoutNd) and layer.training and layer.p > 0:
            raise GibbscertError(
                f"{what} is dropout in training mode. It makes the loss random, and the bound "
                f"needs a deterministic one. {_MEND}"
            )
        if isinstance(layer, _BatchNorm) and (layer.training or layer.running_mean is None):
            raise GibbscertError(
                f"{what} is batch norm on batch statistics, as in training mode. It makes a row's "
                f"loss depend on other rows, and the bound needs independent ones. {_MEND}"
            )


@torch.no_grad()
def outputs_of(module: nn.Module, probe: Tensor) -> int:
    """The number of logits per row, after checking the module on some made-up rows."""
    _check_layers(module)
    if not list(module.parameters()):
        raise GibbscertError("The model has no parameters, so there is nothing to certify.")
    with torch.random.fork_rng(devices=[]):
        before = torch.get_rng_state()
        try:
            first, again = module(probe), module(probe)
            apart = torch.cat([module(half) for half in probe.chunk(2)])
        except Exception as error:
            raise GibbscertError(
                f"The model fails on a batch of shape {list(probe.shape)} and type {probe.dtype} "
                f"({type(error).__name__}: {error}). Make its input match the rows."
            ) from error
        drew = not torch.equal(before, torch.get_rng_state())
    if first.ndim != 2 or len(first) != len(probe) or first.shape[1] < 2:
        raise GibbscertError(
            f"The model returns shape {list(first.shape)} for {len(probe)} rows. It must return "
            "one logit per class, [rows, classes], also for two classes."
        )
    if drew or not torch.allclose(first, again, 0, 0, equal_nan=True):
        raise GibbscertError(
            "The model draws random numbers or keeps state between calls, and the bound needs a "
            f"deterministic one. {_MEND}"
        )
    if not torch.allclose(first, apart, 1e-3, 1e-4 * float(first.nan_to_num().abs().max()), True):
        raise GibbscertError(
            "The model's output for a row depends on the other rows of its batch, and the bound "
            "needs independent ones. Remove what mixes rows."
        )
    return int(first.shape[1])


def forget_statistics(module: nn.Module) -> None:
    """Running means and variances may come from the very rows that are to be certified."""
    for layer in module.modules():
        if isinstance(layer, nn.modules.batchnorm._NormBase):
            layer.reset_running_stats()
