"""Recognise a user's module by its signature: its logits at some weights and rows.

Stored results hold no code, so the signature stands in for it.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from gibbscert.base.errors import GibbscertError
from gibbscert.nn.layout import Layout
from gibbscert.nn.usermodules.copies import adopted, fill_lazy_layers, freeze

ANOTHER = (
    "The model computes another function than the one that these results are about. "
    "Restore its code and files, and keep its random constants in registered buffers."
)


@torch.no_grad()
def signature(layout: Layout, weights: Tensor, x: Tensor) -> dict[str, np.ndarray]:
    """Return the arrays to store as a module's signature: some weights, rows and their logits."""
    tensors = {"weights": weights, "x": x, "logits": layout.logits(weights, x)}
    return {f"signature/{name}": tensor.cpu().numpy() for name, tensor in tensors.items()}


def _require_fit(layout: Layout, size: int, buffers: Mapping[str, np.ndarray]) -> None:
    """Raise an error unless the module has `size` weights, and buffers of the stored shapes."""
    shapes = {name: buffer.shape for name, buffer in layout.module.named_buffers()}
    if layout.size != size or shapes != {name: array.shape for name, array in buffers.items()}:
        raise GibbscertError(
            f"The stored network has {size} weights and {len(buffers)} buffers, "
            "which do not fit this module. Use the architecture that was certified."
        )


def _require_same_function(layout: Layout, stored: Mapping[str, np.ndarray]) -> None:
    """Raise an error unless the module gives the stored logits at the stored weights and rows."""
    try:
        ours = layout.logits(torch.tensor(stored["weights"]), torch.tensor(stored["x"])).numpy()
    except RuntimeError as error:
        raise GibbscertError(f"{ANOTHER} It failed with: {error}") from error
    theirs = stored["logits"]
    tolerance = 1e-3 * np.abs(np.nan_to_num(theirs)).max()
    if ours.shape != theirs.shape or not np.allclose(ours, theirs, 0, tolerance, equal_nan=True):
        raise GibbscertError(ANOTHER)


@torch.no_grad()
def restored_layout(
    module: nn.Module,
    size: int,
    buffers: Mapping[str, np.ndarray],
    stored: Mapping[str, np.ndarray],
) -> Layout:
    """Return a copy of `module` with the stored buffers, if it matches the stored signature.

    `stored` is the group that `signature` made, and is empty for a built-in network. A parameter is
    frozen if it is stored as a buffer, whatever the module says.
    """
    module = adopted(module)
    if stored:
        fill_lazy_layers(module, torch.tensor(stored["x"]))
    freeze(module, buffers)
    layout = Layout(module)
    _require_fit(layout, size, buffers)
    for name, buffer in module.named_buffers():
        buffer.data = torch.tensor(buffers[name])
    if stored:
        _require_same_function(layout, stored)
    return layout
