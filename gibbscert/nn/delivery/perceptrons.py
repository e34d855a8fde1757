"""Compute a built-in perceptron on a table with numpy, so that `predict` need not import torch.

That import would take longer than the prediction. This is the float64 computation, whose errors a
certificate counts.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.nn.features.steps import OF_NUMBERS, with_periodic

BLOCK = 2000  # rows
_ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
}


def is_plain(stored: hdf5.Artifact, x: np.ndarray) -> bool:
    """Return whether `plain_logits` can compute this network on these rows, without torch."""
    meta, model = stored.meta, stored.meta["model"]
    special = model.get("factory") or model.get("conv") or model.get("ends")
    dense = not special and model["activation"] in _ACTIVATIONS
    flat = x.ndim == 2 and len(x) > 0 and list(x.shape[1:]) == list(meta["raw_shape"])
    return dense and flat and all(step["kind"] in OF_NUMBERS for step in meta["preprocessing"])


def _logits(stored: hdf5.Artifact, raw: np.ndarray) -> np.ndarray:
    """Return the perceptron's logits for one block of raw rows, preprocessing included."""
    x, model, buffers = raw.astype(float), stored.meta["model"], stored.group("buffers")
    for step in stored.meta["preprocessing"]:
        x = OF_NUMBERS[step["kind"]](x, step)
    x = x.astype(np.float32).astype(float)
    if periodic := model.get("periodic"):
        columns, frequencies = buffers["periodic.columns"], buffers["periodic.frequencies"]
        x = with_periodic(x, columns, frequencies, periodic["amplitude"])
    shapes = list(pairwise([x.shape[1], *model["hidden"], len(stored.meta["classes"]) or 1]))
    ends = np.cumsum([size for a, b in shapes for size in (a * b, b)])
    if ends[-1] != len(stored["weights"]):
        raise GibbscertError("The stored weights do not fit the network that is described.")
    parts = np.split(stored["weights"].astype(float), ends[:-1])
    for depth, (weight, bias) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
        x = _ACTIVATIONS[model["activation"]](x) if depth else x
        x = x @ weight.reshape(len(bias), -1).T + bias
    return x


@np.errstate(all="ignore")
def plain_logits(stored: hdf5.Artifact, x: np.ndarray) -> np.ndarray:
    """Return the network's logits, before any rule is applied. A regression has one."""
    return np.concatenate([_logits(stored, x[k : k + BLOCK]) for k in range(0, len(x), BLOCK)])
