"""Choosing a device, and making arithmetic on it repeatable."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import torch
from threadpoolctl import threadpool_limits

from gibbscert.cards import claim_card, visible_cards
from gibbscert.errors import GibbscertError
from gibbscert.models.risk import Risk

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


@contextmanager
def repeatable_arithmetic() -> Iterator[None]:
    """One thread per operation, no TF32, no denormals; the caller's settings return afterwards.

    TF32 is off for forces too: the energy in the Metropolis test comes from the same pass.
    """
    threads, precision = torch.get_num_threads(), torch.get_float32_matmul_precision()
    torch.set_num_threads(1)
    torch.set_float32_matmul_precision("highest")
    torch.set_flush_denormal(True)
    cudnn = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
    try:
        with threadpool_limits(1, "blas"), cudnn:
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_float32_matmul_precision(precision)
        torch.set_num_threads(threads)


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
