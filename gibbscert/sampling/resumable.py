"""The state of a sampler as plain arrays and numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gibbscert.sampling.potential import State

Saved = tuple[dict[str, np.ndarray], dict[str, Any]]


def to_arrays(state: State, **others: Tensor) -> dict[str, np.ndarray]:
    return {name: tensor.cpu().numpy() for name, tensor in {**state._asdict(), **others}.items()}


def to_tensor(array: np.ndarray, like: Tensor) -> Tensor:
    return torch.tensor(array, dtype=like.dtype, device=like.device)


def to_state(arrays: Mapping[str, np.ndarray], like: Tensor) -> State:
    return State(*(to_tensor(arrays[name], like) for name in State._fields))
