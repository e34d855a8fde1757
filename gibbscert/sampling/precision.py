"""Make PyTorch's arithmetic repeatable, whatever the caller has set."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

import torch
from threadpoolctl import ThreadpoolController
from torch import nn

_thread_pools = cache(ThreadpoolController)  # finding them takes longer than a small job


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Use PyTorch's default settings within this context, and keep the caller's random state."""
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
    """Switch off TF32 and sums in reduced precision, until `stack` is closed.

    PyTorch has old and new switches, and refuses to read the old if they contradict the new.
    """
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
    for shortcut in ("allow_fp16_reduced_precision_reduction", "allow_fp16_accumulation"):
        _set(stack, backends.cuda.matmul, shortcut, False)


def _determinism() -> tuple[bool, bool]:
    warns = torch.is_deterministic_algorithms_warn_only_enabled()
    return torch.are_deterministic_algorithms_enabled(), warns


def _set_determinism(enabled: bool, warn_only: bool) -> None:
    if (enabled, warn_only) != _determinism():  # the first call takes a second, for its imports
        torch.use_deterministic_algorithms(enabled, warn_only=warn_only)


def _attention_switches() -> list[tuple[Callable[[], bool], Callable[[bool], None], bool]]:
    """Return each attention kernel's getter and setter, and whether it is allowed on a GPU."""
    cuda, layers = torch.backends.cuda, torch.backends.mha
    return [
        (layers.get_fastpath_enabled, layers.set_fastpath_enabled, False),
        (cuda.flash_sdp_enabled, cuda.enable_flash_sdp, False),
        (cuda.mem_efficient_sdp_enabled, cuda.enable_mem_efficient_sdp, False),
        (cuda.cudnn_sdp_enabled, cuda.enable_cudnn_sdp, False),
        (cuda.math_sdp_enabled, cuda.enable_math_sdp, True),
    ]


def choose_gpu_kernels(module: nn.Module) -> None:
    """Choose deterministic GPU kernels for a user's module, until `repeatable_arithmetic` ends.

    PyTorch warns of a layer whose gradient has no deterministic kernel. cuDNN's recurrent layers
    refuse a backward pass in eval mode, so those run without it. Attention is left unfused, since
    the gradients of the fused kernels add in no fixed order. A transformer layer's fast path is off
    too: it has no gradient, and under `vmap` the layer cannot see that one is needed.
    """
    for _, enable, taken in _attention_switches():
        enable(taken)
    if not torch.are_deterministic_algorithms_enabled():
        _set_determinism(enabled=True, warn_only=True)
    if any(isinstance(layer, nn.RNNBase) for layer in module.modules()):
        torch.backends.cudnn.enabled = False


@contextmanager
def repeatable_arithmetic() -> Iterator[None]:
    """Use one thread per operation, no TF32 and no denormal numbers within this context.

    Products of float16 matrices are summed in float32. The caller's settings return afterwards.
    """
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        stack.callback(torch.set_flush_denormal, False)
        torch.set_flush_denormal(True)
        _full_precision(stack)
        _set(stack, torch.backends.cudnn, "deterministic", True)
        _set(stack, torch.backends.cudnn, "benchmark", False)
        _set(stack, torch.backends.cudnn, "enabled", torch.backends.cudnn.enabled)
        stack.callback(_set_determinism, *_determinism())
        for enabled, enable, _ in _attention_switches():
            stack.callback(enable, enabled())
        stack.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        yield
