"""The state of a sampler as plain arrays and numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gibbscert.sampling.potential import Potential, State

Saved = tuple[dict[str, np.ndarray], dict[str, Any]]
_STORED = ("position", "momentum", "potential", "gradient")  # the outputs are as large as the data


def on_host(**tensors: Tensor) -> dict[str, np.ndarray]:
    return {name: tensor.to("cpu", copy=True).numpy() for name, tensor in tensors.items()}


def to_arrays(state: State, **others: Tensor) -> dict[str, np.ndarray]:
    return on_host(**{name: getattr(state, name) for name in _STORED}, **others)


def to_tensor(array: np.ndarray, like: Tensor) -> Tensor:
    return torch.tensor(array, dtype=like.dtype, device=like.device)


def to_state(arrays: Mapping[str, np.ndarray], potential: Potential) -> State:
    stored = {name: to_tensor(arrays[name], potential.scale) for name in _STORED}
    return State(**stored, outputs=potential.energy(stored["position"]).outputs)
