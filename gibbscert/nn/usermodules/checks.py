"""Check that a module is a fixed function of one row and the weights, as a certificate assumes.

The checks call it on real rows, and so work on copies that are then thrown away.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.dropout import _DropoutNd

from gibbscert.base.errors import GibbscertError, listed
from gibbscert.nn.layout import Layout
from gibbscert.nn.scores import agree, logits_of, scores_in
from gibbscert.nn.usermodules.copies import adopted, fill_lazy_layers
from gibbscert.nn.usermodules.state import require_own_weights

PROBE_ROWS = 32
BATCH = 8
_ADVICE = "Call .eval() on the model first, or remove the layer."


class UnfitRowsError(GibbscertError):
    """The module raised an exception on these rows."""


def probe_places(rows: int) -> Tensor:
    """Return the indices of a few rows from all over the data, which may be sorted."""
    return torch.linspace(0, rows - 1, min(rows, PROBE_ROWS)).long()


def check_layers(module: nn.Module, owner: str = "The model") -> None:
    """Raise an error if a layer is random, mixes the rows of a batch or rewrites its weights."""
    for name, layer in module.named_modules():
        what = f"{owner}'s layer {name!r} ({type(layer).__name__})"
        if isinstance(layer, _DropoutNd) and layer.training and layer.p > 0:
            raise GibbscertError(
                f"{what} is dropout in training mode. It makes the loss random, and the bound "
                f"needs a deterministic one. {_ADVICE}"
            )
        if isinstance(layer, _BatchNorm) and (layer.training or layer.running_mean is None):
            raise GibbscertError(
                f"{what} is batch norm on batch statistics, as in training mode. It makes a row's "
                f"loss depend on other rows, and the bound needs independent ones. {_ADVICE}"
            )
        if isinstance(layer, nn.Embedding | nn.EmbeddingBag) and layer.max_norm is not None:
            raise GibbscertError(
                f"{what} has max_norm, which rewrites its weights at each call. Remove max_norm."
            )


@contextmanager
def _calling(x: Tensor) -> Iterator[None]:
    """Turn any exception of the user's module on the rows `x` into an `UnfitRowsError`."""
    try:
        yield
    except GibbscertError:
        raise
    except Exception as error:
        batch = "a batch" if len(x) > 1 else "a single row"
        raise UnfitRowsError(
            f"The model fails on {batch} of shape {list(x.shape)} and type {x.dtype} "
            f"({type(error).__name__}: {error}). Make its input match the rows."
        ) from error


def _called(module: nn.Module, x: Tensor) -> Tensor:
    """Return the module's logits [rows, classes] on `x`, or refuse an output of another shape."""
    with _calling(x):
        output = module(x.clone())
    shape = [side for side in scores_in(output).shape[1:] if side != 1]
    if len(x) > 1 and (scores_in(output).shape[:1] != x.shape[:1] or len(shape) > 1):
        raise GibbscertError(
            f"The model returns shape {list(scores_in(output).shape)} for {len(x)} rows. It must "
            "return one logit per class, [rows, classes], or one logit for two classes."
        )
    return logits_of(output, x)


def _trial(module: nn.Module, x: Tensor, seed: int = 0, spread: float = 1.0) -> Layout:
    """Return a copy with random weights, since weights at zero could hide what a module does."""
    copy = adopted(module)
    with _calling(x):
        fill_lazy_layers(copy, x)
    layout, generator = Layout(copy), torch.Generator().manual_seed(seed)
    fans = [shape[1:].numel() for shape in layout.shapes.values()]
    scales = torch.tensor(fans).rsqrt().repeat_interleave(torch.tensor(layout.sizes))
    layout.set_weights(spread * scales * torch.randn(layout.size, generator=generator))
    return layout


def _require_no_memory(module: nn.Module, layout: Layout, x: Tensor) -> Tensor:
    """Return the first rows' logits, and raise an error if chance or earlier calls change them."""
    weights, random_state = layout.flatten(), torch.get_rng_state()
    first, again = (_called(layout.module, x[:BATCH]) for _ in range(2))
    if not torch.equal(weights, layout.flatten()):
        raise GibbscertError(
            "The model rewrites its own weights when it is called, so they cannot be sampled. "
            "Remove what does that, such as an initialisation from data."
        )
    if not torch.equal(random_state, torch.get_rng_state()) or not torch.allclose(
        first, again, 0, 0, True
    ):
        raise GibbscertError(
            "The model draws random numbers or keeps state between calls, and the bound needs a "
            f"deterministic one. {_ADVICE}"
        )
    others = x[len(x) // 2 :]
    twin = _trial(module, others).module
    _called(twin, others)
    if not agree(first, _called(twin, x[:BATCH])):
        raise GibbscertError(
            "The model keeps state from the first rows that it sees, which would put them into "
            "the prior. Remove what does that, such as a scaling fitted at the first call."
        )
    return first


def _require_one_function(layout: Layout, x: Tensor) -> None:
    """Raise an error unless the module computes one function, however it is called.

    It is called on rows alone and together, with autograd and without, and with weights that are
    swapped in.
    """
    together = _called(layout.module, x)
    alone = [_called(layout.module, row) for row in x.split(1)]
    if any(row.shape[1] != together.shape[1] for row in alone) or not agree(
        together, torch.cat(alone)
    ):
        raise GibbscertError(
            "The model's output for a row depends on the other rows of its batch, and the bound "
            "needs independent ones. Remove what mixes rows."
        )
    leaf = layout.flatten().requires_grad_()
    with torch.enable_grad():
        if not agree(together, tracked := _called(layout.module, x)):
            raise GibbscertError(
                "The model computes one function with autograd and another without. Make them "
                "the same."
            )
        sampled = [name for name, p in layout.module.named_parameters() if p.requires_grad]
        if sampled and not tracked.requires_grad:
            raise GibbscertError(
                f"No sampled weight ({listed(sampled, 3)}) affects the model's logits in a way "
                "that autograd can differentiate, and the sampler needs that gradient. Remove any "
                "detach or no_grad on their way, and undo the merging of an adapter."
            )
        layout.set_weights(torch.zeros_like(leaf))
        try:
            swapped = layout.logits(leaf, x)
            if agree(together, swapped):
                torch.autograd.grad(swapped.sum(), leaf)
                return
        except RuntimeError as error:
            raise GibbscertError(
                f"Autograd cannot differentiate the model's logits in its weights ({error}), and "
                "the sampler needs that gradient."
            ) from error
    raise GibbscertError(
        "The model reads weights through a reference of its own, such as a list, so sampled ones "
        "would not reach it. Use each parameter as an attribute of its layer."
    )


def _require_logit(module: nn.Module, x: Tensor) -> None:
    """Raise an error if the module's single output is never negative, and so is no logit."""
    trials = (_trial(module, x, seed, spread=3).module for seed in range(20))
    if not any((_called(trial, x)[:, 1] < 0).any() for trial in trials):
        raise GibbscertError(
            "The model returns one number a row and it is never negative, so it is not a logit. "
            "Remove the sigmoid, or other activation, at its end."
        )


@torch.no_grad()
def outputs_of(module: nn.Module, x: Tensor, *, numeric: bool = False) -> int:
    """Check the module on the rows `x`, and return its number of classes: 0 for a regression."""
    check_layers(module)
    with torch.random.fork_rng(devices=[]):
        layout = _trial(module, x[:BATCH])
        logits = _require_no_memory(module, layout, x)
        require_own_weights(layout.module, x)
        single = scores_in(layout.module(x.clone()))[0].numel() == 1
        _require_one_function(layout, x)
        if numeric and not single:
            raise GibbscertError(
                f"The model returns {logits.shape[1]} numbers a row, and a regression needs one."
            )
        if single and not numeric:
            _require_logit(module, x)
    return 0 if numeric else int(logits.shape[1])


@torch.no_grad()
def takes(module: nn.Module, x: Tensor) -> bool:
    """Return whether the module gives finite logits for these rows."""
    try:
        return bool(_called(_trial(module, x).module, x).isfinite().all())
    except UnfitRowsError:
        return False
