"""A certificate is about a fixed function of one row and the weights. Is this module one?"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.dropout import _DropoutNd

from gibbscert.errors import GibbscertError
from gibbscert.models.layout import Layout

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


@torch.no_grad()
def signature(layout: Layout, weights: Tensor, x: Tensor) -> dict[str, np.ndarray]:
    """The module's logits at some weights and rows. Files hold no code; this stands in for it."""
    tensors = {"weights": weights, "x": x, "logits": layout.logits(weights, x)}
    return {f"signature/{name}": tensor.cpu().numpy() for name, tensor in tensors.items()}


@torch.no_grad()
def require_signature(layout: Layout, stored: Mapping[str, np.ndarray]) -> None:
    """`stored` is the group that `signature` made, and is empty for a built-in network."""
    if not stored:
        return
    device = next(layout.module.parameters()).device
    weights, x = (torch.tensor(stored[name], device=device) for name in ("weights", "x"))
    ours, theirs = layout.logits(weights, x).cpu().numpy(), stored["logits"]
    tolerance = 1e-3 * np.abs(np.nan_to_num(theirs)).max()
    if ours.shape != theirs.shape or not np.allclose(ours, theirs, 0, tolerance, equal_nan=True):
        raise GibbscertError(
            "The model computes another function than the one that these results are about. "
            "Restore its code and files, and keep its random constants in registered buffers."
        )


def forget_statistics(module: nn.Module) -> None:
    """Running means and variances may come from the very rows that are to be certified."""
    for layer in module.modules():
        if isinstance(layer, nn.modules.batchnorm._NormBase):
            layer.reset_running_stats()
