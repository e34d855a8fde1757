"""Choosing a device, and making arithmetic on it repeatable."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

import torch
from threadpoolctl import ThreadpoolController

from gibbscert.cards import claim_card, visible_cards
from gibbscert.errors import GibbscertError
from gibbscert.models.risk import Risk

T = TypeVar("T")
SMALLEST_BLOCK = 16
_thread_pools = cache(ThreadpoolController)  # finding them takes longer than a small job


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
def torch_defaults() -> Iterator[None]:
    """PyTorch as it starts, whatever the caller has set; the caller's random numbers are kept."""
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    with ExitStack() as stack:
        stack.callback(torch.set_default_dtype, dtype)
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(torch.random.fork_rng(devices=[]))
        for device in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        yield


def _set(stack: ExitStack, owner: Any, name: str, value: Any) -> None:
    stack.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)


def _full_precision(stack: ExitStack) -> None:
    """PyTorch has old and new switches, and refuses to read the old if they contradict the new."""
    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    new = (backends.cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul, mkldnn.conv, mkldnn.rnn)
    for switch in new:
        stack.callback(setattr, switch, "fp32_precision", switch.fp32_precision)
    with suppress(RuntimeError):
        stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("highest")
    with suppress(RuntimeError):
        _set(stack, cudnn, "allow_tf32", False)
    for switch in new:
        switch.fp32_precision = "ieee"


@contextmanager
def repeatable_arithmetic() -> Iterator[None]:
    """One thread per operation, no TF32, no denormals; the caller's settings return afterwards.

    TF32 is off for forces too: the energy in the Metropolis test comes from the same pass.
    """
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        stack.callback(torch.set_flush_denormal, False)
        torch.set_flush_denormal(True)
        _full_precision(stack)
        _set(stack, torch.backends.cudnn, "deterministic", True)
        _set(stack, torch.backends.cudnn, "benchmark", False)
        stack.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        yield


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
