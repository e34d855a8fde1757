"""Split a job's passes over the rows until they fit its device's memory."""

import gc
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

from gibbscert.base.events import notify
from gibbscert.jobs.devices import DeviceError
from gibbscert.nn.compute.backends.autograd import Risk

T = TypeVar("T")
Split = tuple[int | None, int]  # the most chains in a pass, and its rows


def within_memory(risks: Sequence[Risk], work: Callable[[], T]) -> T:
    """Run `work`, which must be safe to repeat, in ever smaller passes until it fits the device.
    The number of chains stays: a pass takes a part of them, and then a part of the rows."""
    too_large = False
    while True:
        try:
            if too_large:
                _shrink(risks)
            return work()
        except torch.OutOfMemoryError:
            too_large = True


def _shrink(risks: Sequence[Risk]) -> None:
    """Free unused memory and halve the size of a pass, or raise an error if it is the smallest."""
    gc.collect()
    torch.cuda.empty_cache()
    if not (shrunk := [risk for risk in risks if risk.shrink()]):
        raise DeviceError(
            "The job does not fit the device's memory, even in the smallest blocks; fewer "
            "chains or a smaller network might."
        )
    chains, rows = shrunk[0].group or 1, min(shrunk[0].block_rows, len(shrunk[0]))
    notify(f"Out of memory; going on in blocks of {rows} rows, {chains} chains at a time.")


def split_of(risk: Risk) -> Split:
    return risk.group, risk.block_rows


def split_as(risk: Risk, split: Split) -> None:
    """Split the passes as an earlier run of the job did, since another split would round
    differently.
    """
    risk.group, rows = split
    if rows != risk.block_rows:
        risk.reblock(rows)
