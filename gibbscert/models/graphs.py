"""Replaying a computation as a CUDA graph, which saves launching each of its kernels anew."""

import gc
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

Function = Callable[..., tuple[Tensor, ...]]


class NotCaptured(UserWarning):
    """The results are the same without a graph, and take longer."""


@contextmanager
def _refusing_to_wait() -> Iterator[None]:
    """Make reading a value back an error here, where it is harmless, and not during a capture."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # that the mode is a prototype
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)


class _Recording:
    """Each has a stream of its own: the graphs of one stream share cuBLAS's workspace, and the
    first to be destroyed frees it (pytorch#193402)."""

    def __init__(self, function: Function, inputs: Sequence[Tensor]) -> None:
        self.inputs = [tensor.clone() for tensor in inputs]
        gc.collect()  # a graph that is destroyed during a capture breaks it (pytorch#161037)
        stream, self.graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            function(*self.inputs)  # libraries set up their workspaces for this stream
            with _refusing_to_wait():
                function(*self.inputs)
            stream.synchronize()
            torch.cuda.empty_cache()  # a capture cannot use cached memory
            self.graph.capture_begin()
            try:
                self.outputs = function(*self.inputs)
            finally:
                self.graph.capture_end()

    def __call__(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        for slot, tensor in zip(self.inputs, inputs, strict=True):
            slot.copy_(tensor)
        self.graph.replay()
        return tuple(tensor.clone() for tensor in self.outputs)


class Graphs:
    """The recordings of one function, by the shapes of its inputs.

    It does not hold the function, so its owner is in no cycle and takes the graphs with it.
    """

    def __init__(self) -> None:
        self._recordings: dict[tuple[torch.Size, ...], _Recording] = {}
        self._usable = True

    def __len__(self) -> int:
        return len(self._recordings)

    def call(self, function: Function, *inputs: Tensor) -> tuple[Tensor, ...]:
        """`function(*inputs)`. Any other tensor that it reads must stay where it is."""
        if not inputs[0].is_cuda:
            return function(*inputs)
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._recordings and self._usable:
            try:
                self._recordings[shapes] = _Recording(function, inputs)
            except torch.OutOfMemoryError:
                raise
            except RuntimeError as error:  # a module that branches on a value, say
                self._usable = False
                warnings.warn(f"Running without CUDA graphs: {error}", NotCaptured, stacklevel=2)
        recording = self._recordings.get(shapes)
        return recording(inputs) if recording else function(*inputs)
