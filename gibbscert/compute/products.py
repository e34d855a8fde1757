"""The matrix products that a gradient spends its time in. docs/performance.md has their timings."""

import warnings

import numpy as np
import torch
from torch import Tensor

from gibbscert.compute.processor import processor

SPARSE_BELOW = 0.35  # share of cells that differ from the background
PANEL = 64  # columns of a sparse product that stay in the registers of an AVX2 core
NARROW = 32  # columns, up to which MKL's sparse product leads on a Xeon
TALL = 4096  # terms of a sum, from which a GPU takes a batch's products one by one
LARGE = 1 << 22  # multiplications, from which oneDNN repays the cost of calling it


def product(a: Tensor, b: Tensor) -> Tensor:
    """a @ b. PyTorch's BLAS leads on a Xeon, and numpy's on AMD processors."""
    if a.is_cuda and a.ndim == 3 and a.shape[-1] >= TALL:  # only then are long sums shared out
        return torch.stack([left @ right for left, right in zip(a, b, strict=True)])
    if a.device.type != "cpu" or processor().xeon:
        return a @ b
    with np.errstate(all="ignore"):  # a diverging trajectory overflows, and is then rejected
        return torch.from_numpy(np.matmul(a.numpy(), b.numpy()))


def affine(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """x·weightᵀ + bias for each chain; x is [chains, rows, inputs]."""
    alone = len(x) == 1 and x.device.type == "cpu"
    if alone and processor().avx512 and x.shape[1] * weight.numel() >= LARGE:
        out: Tensor = torch.ops.mkldnn._linear_pointwise(x[0], weight[0], bias[0], "none", [], "")
        return out[None]
    return product(x, weight.mT).add_(bias[:, None])


class DenseRows:
    """A block X of rows with a last column of ones, so that a bias is one more weight."""

    def __init__(self, x: Tensor) -> None:
        self.x = torch.cat([x, x.new_ones(len(x), 1)], 1)

    def times(self, weights: Tensor) -> Tensor:
        return product(self.x, weights)

    def transposed_times(self, deltas: Tensor) -> Tensor:
        return product(deltas.T, self.x).T


class _Compressed:
    """A matrix in compressed rows. `embedding_bag` with weights is its product with a dense one."""

    def __init__(self, matrix: Tensor) -> None:
        filled = matrix != 0
        self.columns = filled.nonzero()[:, 1].int()
        self.values = matrix[filled]
        self.starts = torch.nn.functional.pad(filled.sum(1).cumsum(0), (1, 0)).int()
        with warnings.catch_warnings(action="ignore"):  # that sparse tensors are in beta
            self.matrix = torch.sparse_csr_tensor(
                self.starts, self.columns, self.values, matrix.shape
            )

    def _panel(self, dense: Tensor) -> Tensor:
        return torch.embedding_bag(
            dense.contiguous(), self.columns, self.starts, False, 0, False, self.values, True
        )[0]

    def times(self, dense: Tensor) -> Tensor:
        width, cpu = dense.shape[1], processor()
        if cpu.xeon and width <= NARROW:
            return self.matrix @ dense.contiguous()
        panel = 2 * PANEL if cpu.avx512 else PANEL
        if width <= 1.5 * panel:
            return self._panel(dense)
        return torch.cat([self._panel(part) for part in dense.split(panel, 1)], 1)


class SparseRows:
    """`DenseRows` for a block that is mostly zeros."""

    def __init__(self, x: Tensor) -> None:
        dense = DenseRows(x).x
        self.times = _Compressed(dense).times
        self.transposed_times = _Compressed(dense.T.contiguous()).times


def sparse_background(x: Tensor) -> float | None:
    """The value that most cells of `x` share, such as a normalised black pixel, if there is one."""
    sample = x[:: max(1, len(x) // 500)].flatten()
    common = sample.median()
    return float(common) if (sample != common).float().mean() < SPARSE_BELOW else None
