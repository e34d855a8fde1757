"""Compute the exact loss of many weight vectors on fixed rows, for any module."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch
from torch import Tensor

from gibbscert.nn.cross_entropy import BoundedLoss
from gibbscert.nn.layout import Layout
from gibbscert.nn.networks import Network

T = TypeVar("T")
Part = TypeVar("Part")
SMALLEST_BLOCK = 16


def _start_worker() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)


def joined(parts: list[Tensor], axis: int = 0) -> Tensor:
    """Return `torch.cat(parts, axis)`, without copying a single part."""
    return parts[0] if len(parts) == 1 else torch.cat(parts, axis)


def summed(blocks: Iterator[list[Tensor]]) -> list[Tensor]:
    """Return the sum of each term over the blocks, added in their order."""
    sums = next(blocks)
    for terms in blocks:
        torch._foreach_add_(sums, terms)
    return sums


class Risk:
    """This computes the loss on fixed rows, and its gradient by autograd.

    Weights are [chains, size] throughout.

    A pass takes a group of chains through a block of rows. Threads share out whole blocks and the
    sums run in block order, so the result is the same to the last bit for any number of threads.
    """

    perceptron: Network | None = None  # the module, in the subclasses that take only perceptrons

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
        """Split the rows `x` and labels `y` into blocks, and start the threads that share them."""
        self.class_weights = class_weights
        self.layout, self.loss, self.x, self.y, self.classes = layout, loss, x, y, classes
        # Swapping weights into a module is not thread-safe, so only subclasses that leave the
        # module alone get a pool.
        parallel = threads > 1 and type(self) is not Risk and x.device.type == "cpu"
        self._pool = ThreadPoolExecutor(threads, initializer=_start_worker) if parallel else None
        self.group: int | None = None  # the most chains in a pass, if memory has set a limit
        self._widest = 1  # the most that a pass has had
        self.revision = 0  # counts the changes of group and block
        self.reblock(block_rows)

    def __len__(self) -> int:
        return len(self.y)

    def reblock(self, block_rows: int) -> None:
        """Split the rows and their labels anew, into blocks of `block_rows` rows."""
        self.block_rows, self.revision = block_rows, self.revision + 1
        self.blocks = self.x.split(block_rows)
        self.truths = [self.one_hot(y) for y in self.y.split(block_rows)]

    def shrink(self) -> bool:
        """Halve the chains in a pass or, at one chain, its rows. Return whether it could."""
        if self._widest > 1:
            self.group = self._widest = -(-self._widest // 2)
            self.revision += 1
        elif (rows := min(self.block_rows, len(self)) // 2) >= SMALLEST_BLOCK:
            self.block_rows = rows  # first, so that a failure here leads to smaller blocks still
            self.reblock(rows)
        else:
            return False
        return True

    def groups(self, weights: Tensor) -> tuple[Tensor, ...]:
        """Split the chains' weights into groups that fit in memory together."""
        groups = weights.split(self.group or len(weights))
        self._widest = max(self._widest, len(groups[0]))
        return groups

    def one_hot(self, y: Tensor) -> Tensor:
        return self.loss.truth(y, self.classes)

    def weighted(self, logits: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
        """Return each row's loss and its derivative in the logits, times its class's weight."""
        losses, deltas = self.loss.with_gradient(logits, truth)
        if self.class_weights is None:
            return losses, deltas
        weights = self.class_weights @ truth
        return losses.mul_(weights), deltas.mul_(weights.unsqueeze(-2))

    def curvature_seed(self, logits: Tensor, y: Tensor) -> Tensor:
        """Return the loss's derivative in the logits, times the root of each row's class weight."""
        seed = self.loss.with_gradient(logits, self.one_hot(y))[1]
        return seed if self.class_weights is None else seed * self.class_weights[y].sqrt()

    def in_threads(self, work: Callable[[Part], T], parts: Iterable[Part]) -> Iterator[T]:
        return (self._pool.map if self._pool else map)(work, parts)

    def each_block(self, work: Callable[[int], T]) -> Iterator[T]:
        return self.in_threads(work, range(len(self.blocks)))

    def logits_on(self, weights: Tensor, x: Tensor) -> Tensor:
        """Return the logits [chains, classes, rows] of `x`, by calling the module itself."""
        if len(weights) > 1 and x.device.type != "cpu":
            try:
                return torch.vmap(self.layout.logits, (0, None))(weights, x).mT
            except torch.OutOfMemoryError:
                raise
            except RuntimeError:
                pass  # an operation without a batching rule: take the chains in turn
        return torch.stack([self.layout.logits(w, x).T for w in weights])

    def _group_logits(self, weights: Tensor) -> Tensor:
        return joined([self.logits_on(weights, x) for x in self.blocks], -1)

    @torch.no_grad()
    def logits(self, weights: Tensor) -> Tensor:
        """Return the logits of all rows, as [chains, classes, rows]."""
        return joined([self._group_logits(group) for group in self.groups(weights)])

    def value(self, logits: Tensor) -> Tensor:
        """Return n·L̃ from the logits of all rows, summed in float64."""
        losses = self.loss(logits, joined(self.truths, -1))
        if self.class_weights is not None:
            losses = losses * self.class_weights[self.y]
        return losses.sum(-1, dtype=torch.float64)

    def total_through(
        self, logits_on: Callable[[Tensor, Tensor], Tensor], weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return each chain's summed loss n·L̃ and its gradient, by autograd through
        `logits_on`."""
        value = weights.new_zeros(len(weights), dtype=torch.float64)
        gradient = torch.zeros_like(weights)
        with torch.enable_grad():
            leaf = weights.detach().requires_grad_()
            for x, truth in zip(self.blocks, self.truths, strict=True):
                logits = logits_on(leaf, x)
                losses, deltas = self.weighted(logits.detach(), truth)
                value += losses.sum(-1, dtype=torch.float64)
                gradient += torch.autograd.grad(logits, leaf, deltas)[0]
        return value, gradient

    def total(self, weights: Tensor, ramp: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return n·L̃(w) for one group of chains, and its gradient. Only perceptrons use `ramp`."""
        return self.total_through(self.logits_on, weights)
