"""From what a module returns to logits, [rows, classes]."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from gibbscert.base.errors import GibbscertError


def scores_in(output: Any) -> Tensor:
    """The tensor itself, what is named `logits`, a dict's only tensor, or a tuple's first."""
    if isinstance(output, Mapping):
        tensors = [value for value in output.values() if isinstance(value, Tensor)]
        found = output.get("logits", tensors[0] if len(tensors) == 1 else None)
    elif hasattr(output, "logits"):
        found = output.logits
    elif isinstance(output, tuple | list) and output:
        found = output[0]
    else:
        found = output
    if not isinstance(found, Tensor) or not found.is_floating_point():
        what = f"a {type(output).__name__}"
        if isinstance(output, Mapping):
            what += f" with the keys {list(output)[:10]}"
        elif isinstance(found, Tensor):
            what += f" of type {found.dtype}"
        raise GibbscertError(
            f"The model returns {what}. It must return floating-point logits: alone, first in a "
            "tuple, or under the name 'logits'."
        )
    return found


def logits_of(output: Any, x: Tensor) -> Tensor:
    """A single logit z is that of the second class, and becomes (0, z)."""
    logits = scores_in(output).reshape(x.shape[0], -1)
    return torch.cat([torch.zeros_like(logits), logits], 1) if logits.shape[1] == 1 else logits
