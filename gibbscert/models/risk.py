"""The loss of many weight vectors on fixed rows, summed block by block."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch
from torch import Tensor

from gibbscert.models.layout import Layout
from gibbscert.models.loss import BoundedLoss

T = TypeVar("T")


def _start_worker() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)


class Risk:
    """Any module, differentiated by autograd. Weights are [chains, size] throughout.

    Threads share out whole blocks and the sums run in block order, so the result is the same to
    the last bit for any number of threads.
    """

    def __init__(
        self,
        layout: Layout,
        loss: BoundedLoss,
        x: Tensor,
        y: Tensor,
        classes: int,
        block_rows: int,
        threads: int = 1,
        class_weights: Tensor | None = None,
    ) -> None:
        self.class_weights = class_weights
        self.layout, self.loss, self.x, self.y, self.classes = layout, loss, x, y, classes
        # Swapping weights into a module is not thread-safe, so only subclasses that leave the
        # module alone get a pool.
        parallel = threads > 1 and type(self) is not Risk and x.device.type == "cpu"
        self._pool = ThreadPoolExecutor(threads, initializer=_start_worker) if parallel else None
        self.reblock(block_rows)

    def __len__(self) -> int:
        return len(self.y)

    def reblock(self, block_rows: int) -> None:
        self.block_rows = block_rows
        self.blocks = self.x.split(block_rows)
        self.truths = [self.one_hot(y) for y in self.y.split(block_rows)]

    def one_hot(self, y: Tensor) -> Tensor:
        return (torch.arange(self.classes, device=y.device)[:, None] == y).float()

    def weighted(self, logits: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's loss and its derivative in the logits, times the weight of its class."""
        losses, deltas = self.loss.with_gradient(logits, truth)
        if self.class_weights is None:
            return losses, deltas
        weights = self.class_weights @ truth
        return losses.mul_(weights), deltas.mul_(weights)

    def _each_block(self, work: Callable[[int], T]) -> Iterator[T]:
        return (self._pool.map if self._pool else map)(work, range(len(self.blocks)))

    def _block_logits(self, weights: Tensor, block: int) -> Tensor:
        x = self.blocks[block]
        if len(weights) > 1 and x.device.type != "cpu":
            try:
                return torch.vmap(self.layout.logits, (0, None))(weights, x).mT
            except torch.OutOfMemoryError:
                raise
            except RuntimeError:
                pass  # an operation without a batching rule: take the chains in turn
        return torch.stack([self.layout.logits(w, x).T for w in weights])

    @torch.no_grad()
    def logits(self, weights: Tensor) -> Tensor:
        """[chains, classes, rows]"""
        return torch.cat(list(self._each_block(lambda b: self._block_logits(weights, b))), -1)

    def total(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """n·L̃(w), summed in float64, and its gradient."""
        value = weights.new_zeros(len(weights), dtype=torch.float64)
        gradient = torch.zeros_like(weights)
        with torch.enable_grad():
            leaf = weights.detach().requires_grad_()
            for block, truth in enumerate(self.truths):
                logits = self._block_logits(leaf, block)
                losses, deltas = self.weighted(logits.detach(), truth)
                value += losses.sum(-1, dtype=torch.float64)
                gradient += torch.autograd.grad(logits, leaf, deltas)[0]
        return value, gradient
