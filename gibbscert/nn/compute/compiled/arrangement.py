"""Lay the weights of a group of chains out in the kernel's memory."""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from gibbscert.nn.compute.compiled import passes
from gibbscert.nn.compute.compiled.groups import TILE
from gibbscert.nn.compute.compiled.products import GROUP
from gibbscert.nn.compute.compiled.vectors import LANES

CACHE_LINE = 16  # float32 numbers
MOST_COLUMNS = 128  # first-layer outputs of chains side by side, whose weights fit a core's cache


def _padded(columns: int) -> int:
    return columns + -columns % LANES


def aligned_zeros(size: int) -> np.ndarray:
    """Return zeros that start on a cache line, since a load across two lines costs double."""
    memory = np.zeros(size + CACHE_LINE, np.float32)
    return memory[-memory.ctypes.data // 4 % CACHE_LINE :][:size]


def chains_side_by_side(widths: tuple[int, ...], used_inputs: float, chains: int) -> int:
    """Return how many of `chains` share a pass. Narrow layers then fill their vectors, and the
    later layers multiply zeros. `used_inputs` is the mean number in a group of rows."""

    def cost(count: int) -> float:
        first = 2 * used_inputs * max(_padded(count * widths[1]), 2 * LANES)
        later = sum(3 * count * a * _padded(count * b) for a, b in pairwise(widths[1:]))
        return (first + later) * -(-chains // count)

    most = min(chains, max(1, MOST_COLUMNS // widths[1]))
    return min(range(most, 0, -1), key=cost)  # a tie goes to fewer passes over the rows


class Arrangement:
    """This places the weights of `chains` networks, with these `widths` from input to output."""

    def __init__(self, widths: tuple[int, ...], chains: int) -> None:
        """Compute `table`, which says where each layer's matrices lie, and each weight's place."""
        self.widths, self.chains = widths, chains
        self.table = np.zeros((len(widths) - 1, passes.AFTER + 3), np.int64)
        self.table[:, passes.INPUTS] = widths[0], *(chains * each for each in widths[1:-1])
        self.table[:, passes.OUTPUTS] = [chains * each for each in widths[1:]]
        inputs, outputs = self.table[:, passes.INPUTS], self.table[:, passes.OUTPUTS]
        later, tile = np.arange(len(inputs)) > 0, np.full(len(inputs), TILE)
        self.gradient_size = self._lay_out(passes.MATRIX, 0, inputs + 1, outputs)
        self.size = self._lay_out(passes.TRANSPOSE, self.gradient_size, outputs * later, inputs)
        middle = self._lay_out(passes.BEFORE, 0, tile, outputs)
        self.tile_size = self._lay_out(passes.AFTER, middle, tile, outputs + 1)
        self.places, self.transposed_places = self._places()

    def _lay_out(self, which: int, start: int, rows: np.ndarray, columns: np.ndarray) -> int:
        """Put a matrix for each layer behind `start`, and return where the last one ends."""
        for line, height, width in zip(self.table, rows, map(_padded, columns), strict=True):
            line[which : which + 3] = start, height, width
            start += int(height * width)
        return start

    def _matrix(self, memory: np.ndarray, layer: int, which: int = passes.MATRIX) -> np.ndarray:
        start, rows, columns = self.table[layer, which : which + 3]
        return memory[start : start + rows * columns].reshape(rows, columns)

    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the place of each weight of each chain, and a second one for the later layers'
        weights. Their biases have no transpose, and are given their first place again."""
        places, first, second = np.arange(self.size), [], []
        for chain in range(self.chains):
            for layer, (inputs, outputs) in enumerate(pairwise(self.widths)):
                columns = slice(chain * outputs, (chain + 1) * outputs)
                rows = slice(chain * inputs, (chain + 1) * inputs) if layer else slice(inputs)
                matrix = self._matrix(places, layer)
                first += [matrix[rows, columns].T.ravel(), matrix[-1, columns]]
                if layer:
                    transpose = self._matrix(places, layer, passes.TRANSPOSE)
                    second += [transpose[columns, rows].ravel(), matrix[-1, columns]]
        shape = self.chains, -1
        return np.concatenate(first).reshape(shape), np.concatenate([places[:0], *second]).reshape(
            shape
        )

    def pack(self, weights: np.ndarray, background: float) -> np.ndarray:
        """Return the kernel's memory for `weights`, [chains, size]. The first layer's bias takes in
        the inputs' background."""
        memory, later = aligned_zeros(self.size), self.transposed_places.shape[1]
        memory[self.places] = weights
        memory[self.transposed_places] = weights[:, weights.shape[1] - later :]
        if background:
            first = self._matrix(memory, 0)
            first[-1] += background * first[:-1].sum(0)
        return memory

    def unpack(self, gradient: np.ndarray, background: float) -> np.ndarray:
        """Return the gradient in each chain's own weights."""
        if background:
            first = self._matrix(gradient, 0)
            first[:-1] += background * first[-1]
        return gradient.take(self.places)

    def workspace(self) -> passes.Workspace:
        """Return new scratch memory for one thread's pass through these networks."""
        entries = self.widths[0] + 1
        return passes.Workspace(
            tile=aligned_zeros(self.tile_size),
            table=aligned_zeros((self.widths[-1] + 2) * TILE).reshape(-1, TILE),
            units=np.empty(self.table[:, passes.OUTPUTS].max() + 2, np.int32),
            pulling=np.empty(TILE, np.int64),
            used=np.empty(entries, np.int32),
            values=np.empty((entries, GROUP), np.float32),
        )


arrangement = lru_cache(maxsize=8)(Arrangement)
