"""Let the same code run on numpy's arrays and on torch's tensors, without importing torch."""

import sys
from types import ModuleType
from typing import Any

import numpy as np

Array = Any  # a numpy array or a torch tensor


def library_of(x: Array) -> ModuleType:
    return np if isinstance(x, np.ndarray) else sys.modules["torch"]


def constant(values: Any, like: Array) -> Array:
    """Return `values` as an array or a tensor with the type and the device of `like`."""
    return (
        np.asarray(values, like.dtype) if isinstance(like, np.ndarray) else like.new_tensor(values)
    )


def cast(x: Array, dtype: Any) -> Array:
    return x.astype(dtype) if isinstance(x, np.ndarray) else x.to(dtype)


def softmax(logits: Array) -> Array:
    """Return the class probabilities of logits [rows, classes], as an array or tensor like them."""
    if not isinstance(logits, np.ndarray):
        return logits.softmax(1)
    with np.errstate(invalid="ignore"):
        odds = np.exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)
