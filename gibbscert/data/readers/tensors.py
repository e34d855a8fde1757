"""Convert the tensors, arrays and lists that a user holds in Python, without importing torch."""

import sys
from operator import attrgetter
from typing import Any

import numpy as np

from gibbscert.base.errors import GibbscertError

LABEL_KEYS = ("label", "labels", "y", "target")


def is_of_torch(value: Any, kind: str) -> bool:
    """Return whether `value` is an instance of torch's class `kind`, such as "nn.Module". Nothing
    can be before the user has imported torch."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, attrgetter(kind)(torch))


def as_array(values: Any, origin: str) -> np.ndarray:
    """Return the values as an array. numpy has no bfloat16, and float32 holds every such number."""
    if is_of_torch(values, "Tensor"):
        values = values.detach().cpu().to_dense()
        return (values.float() if str(values.dtype) == "torch.bfloat16" else values).numpy()
    if isinstance(values, list | tuple) and values and is_of_torch(values[0], "Tensor"):
        values = [as_array(row, origin) for row in values]
    try:
        return np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    except ValueError:
        raise GibbscertError(
            f"{origin}: the rows differ in shape. Pad or crop them to a size fixed in advance."
        ) from None


def holds_rows(x: Any) -> bool:
    """Return whether `x` is a loader or a data set, which may bring its own labels."""
    return is_of_torch(x, "utils.data.DataLoader") or is_of_torch(x, "utils.data.Dataset")


def require_aligned(x: Any, groups: Any, name: str = "groups") -> None:
    """Refuse `groups` beside a loader. A loader is read in its data set's order, which need not be
    the order of `groups`."""
    if groups is not None and hasattr(x, "batch_sampler"):
        raise GibbscertError(
            f"With `{name}`, give the rows as an array or a data set, not a loader."
        )
