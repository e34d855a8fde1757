"""The matrix products that a gradient spends its time in."""

import numpy as np
import torch
from torch import Tensor

SPARSE_BELOW = 0.35  # share of cells that differ from the background
PANEL = 64  # columns of a sparse product that stay in the registers of an AVX2 core


def product(a: Tensor, b: Tensor) -> Tensor:
    """a @ b. On a CPU through numpy, whose BLAS is the faster on AMD processors."""
    if a.device.type != "cpu":
        return a @ b
    with np.errstate(all="ignore"):  # a diverging trajectory overflows, and is then rejected
        return torch.from_numpy(np.matmul(a.numpy(), b.numpy()))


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

    def _panel(self, dense: Tensor) -> Tensor:
        return torch.embedding_bag(
            dense.contiguous(), self.columns, self.starts, False, 0, False, self.values, True
        )[0]

    def times(self, dense: Tensor) -> Tensor:
        if dense.shape[1] <= 1.5 * PANEL:
            return self._panel(dense)
        return torch.cat([self._panel(panel) for panel in dense.split(PANEL, 1)], 1)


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
