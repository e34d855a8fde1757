"""Choosing a device, and fitting work into its memory."""

import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

from gibbscert.errors import GibbscertError
from gibbscert.models.risk import Risk
from gibbscert.runtime.cards import claim_card, visible_cards

T = TypeVar("T")
SMALLEST_BLOCK = 16


def require_gpu() -> None:
    if not torch.cuda.is_available():
        raise GibbscertError(
            "device: cuda, but PyTorch finds no GPU here. Set device to auto or cpu, "
            "or install a CUDA build of PyTorch on a machine with a card."
        )


def choose_device(name: str) -> torch.device:
    """A GPU is claimed for the rest of this process."""
    if name == "cuda":
        require_gpu()
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    torch.cuda.set_device(claim_card(tuple(visible_cards(torch.cuda.device_count()))))
    return torch.device("cuda")


def within_memory(risks: Sequence[Risk], work: Callable[[], T]) -> T:
    """Run `work`, which must be safe to repeat, in ever smaller blocks until it fits the device."""
    while True:
        try:
            return work()
        except torch.OutOfMemoryError:
            rows = max(min(risk.block_rows, len(risk)) for risk in risks) // 2
        if rows < SMALLEST_BLOCK:
            raise GibbscertError(
                "The job does not fit the device's memory, even in the smallest blocks. "
                "Use fewer chains or a smaller network, or set device: cpu."
            )
        print(f"Out of memory; going on in blocks of {rows} rows.", file=sys.stderr)
        torch.cuda.empty_cache()
        for risk in risks:
            risk.reblock(min(rows, risk.block_rows))
