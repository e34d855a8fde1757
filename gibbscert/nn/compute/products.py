"""Multiply matrices for the back ends that run on PyTorch's tensors."""

import numpy as np
import torch
from torch import Tensor

TALL = 4096  # terms of a sum, from which a GPU takes a batch's products one by one


def in_numpy(a: Tensor) -> bool:
    """Return whether numpy multiplies `a`. Its BLAS is fast on processors of every maker."""
    return a.device.type == "cpu"


def product(a: Tensor, b: Tensor) -> Tensor:
    """Return a @ b, by the routine that is fastest on its device."""
    if in_numpy(a):
        with np.errstate(all="ignore"):  # a diverging trajectory overflows, and is then rejected
            return torch.from_numpy(np.matmul(a.numpy(), b.numpy()))
    if a.is_cuda and a.ndim == 3 and a.shape[-1] >= TALL:  # only then are long sums shared out
        return torch.stack([left @ right for left, right in zip(a, b, strict=True)])
    return a @ b
