"""The losses that certificates are about. They are apart from the loss that a network trains on.

A certified loss gives each row a value in [0, 1], and says which rows count. A bound needs only its
total: the sum of those values and their count, under the loss's name.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from gibbscert.bounds.totals import CROSS_ENTROPY, ERROR, Totals, class_error
from gibbscert.losses.cross_entropy import BoundedLoss
from gibbscert.losses.scores import unsure_or_wrong


@dataclass(frozen=True)
class Outputs:
    """One network's logits [rows, classes] from each way of computing them, the most exact last."""

    computations: Sequence[Tensor]
    y: Tensor

    @cached_property
    def wrong(self) -> Tensor:
        return unsure_or_wrong(self.computations, self.y)

    def on(self, rows: Tensor) -> "Outputs":
        return Outputs([each[rows] for each in self.computations], self.y[rows])


class PerRow(NamedTuple):
    values: Tensor
    counts: Tensor | None = None  # a mask, unless every row counts


class CertifiedLoss(Protocol):
    @property
    def name(self) -> str: ...

    def per_row(self, outputs: Outputs) -> PerRow: ...


class Error:
    """A row that nearly ties is an error."""

    name = ERROR

    def per_row(self, outputs: Outputs) -> PerRow:
        return PerRow(outputs.wrong)


@dataclass(frozen=True)
class ClassError:
    label: int

    @property
    def name(self) -> str:
        return class_error(self.label)

    def per_row(self, outputs: Outputs) -> PerRow:
        return PerRow(outputs.wrong, outputs.y == self.label)


@dataclass(frozen=True)
class CrossEntropy:
    """A row whose logits are not numbers has the largest loss."""

    loss: BoundedLoss
    name = CROSS_ENTROPY

    def per_row(self, outputs: Outputs) -> PerRow:
        logits, y = outputs.computations[-1].T, outputs.y
        truth = torch.arange(len(logits), device=y.device)[:, None] == y
        return PerRow(self.loss(logits, truth).nan_to_num(1.0).clamp(0, 1))


def errors(classes: int) -> list[CertifiedLoss]:
    return [Error(), *map(ClassError, range(classes))]


def totals_of(losses: Iterable[CertifiedLoss], outputs: Outputs) -> Totals:
    totals: Totals = {}
    for loss in losses:
        values, counts = loss.per_row(outputs)
        counted = values if counts is None else values[counts]
        totals[loss.name] = {"sum": counted.cpu().double().sum().item(), "count": len(counted)}
    return totals
