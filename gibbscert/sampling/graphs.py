"""Keep a sampler's state on its device, and replay steps on it as CUDA graphs on a GPU.

A graph repeats the kernels of one call on the same memory. So a step may read no value back and no
Python number that changes, and every tensor that it reads must stay where it is. A CPU keeps the
state in the same way, and calls the step.
"""

import gc
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Generic, TypeVar

import torch
from torch import Tensor

State = TypeVar("State", bound=tuple[Tensor, ...])
Replay = Callable[[], None]
CAPTURING = ContextVar("capturing", default=False)  # while a step is made into a graph


class NotCaptured(UserWarning):
    """This warns that a step runs without a CUDA graph: more slowly, with the same results."""


@contextmanager
def refusing_to_wait() -> Iterator[None]:
    """Make it an error, within this context, to copy a value from the GPU to the host."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # torch warns that the mode is a prototype
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)


def has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


def captured(work: Replay, undo: Replay) -> Replay:
    """Capture `work` as a CUDA graph, and return the function that replays it.

    `work` is run twice first, and undone in between, so that it never sees a state that is past its
    last step. Each graph has a stream of its own: those of one stream share cuBLAS's workspace, and
    the first to be destroyed frees it (pytorch#193402).
    """
    gc.collect()  # a graph that is destroyed during a capture breaks it (pytorch#161037)
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    try:
        with torch.cuda.stream(stream):
            work()  # libraries set up their workspaces for this stream
            undo()
            with refusing_to_wait():  # a wait is harmless here, but would break a capture
                work()
            stream.synchronize()
            torch.cuda.empty_cache()  # a capture cannot use cached memory
            graph.capture_begin()
            try:
                work()
            finally:
                graph.capture_end()
    finally:
        torch.cuda.current_stream().wait_stream(stream)
    return graph.replay


def copied(state: State) -> State:
    return type(state)(*(each.clone(memory_format=torch.contiguous_format) for each in state))


class Resident(Generic[State]):
    """This holds a named tuple of tensors, `state`, which every step overwrites in place.

    Copy what is to be kept. It does not hold the step functions, so its owner is in no reference
    cycle, and the graphs are freed as soon as the owner is.
    """

    def __init__(self, state: State) -> None:
        self.state = copied(state)
        self._replays: dict[Hashable, Replay | None] = {}
        self._revision = 0

    def set(self, **values: Tensor | float) -> None:
        """Copy the values into the state's tensors of those names, which keep their memory."""
        for name, value in values.items():
            slot = getattr(self.state, name)
            if isinstance(value, Tensor):
                slot.copy_(value)
            else:
                slot.fill_(value)

    def _store(self, state: State) -> None:
        for slot, value in zip(self.state, state, strict=True):
            if value is not slot:
                slot.copy_(value)

    def _captured(self, step: Callable[[State], State]) -> Replay | None:
        """Return the step as a CUDA graph's replay, or warn and return None if it cannot be one.

        The state is left as it was.
        """
        before, token = copied(self.state), CAPTURING.set(True)
        try:
            return captured(lambda: self._store(step(self.state)), lambda: self._store(before))
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:  # a module that branches on a value, say
            warnings.warn(f"Running without CUDA graphs: {error}", NotCaptured, stacklevel=3)
            return None
        finally:
            CAPTURING.reset(token)
            self._store(before)

    def apply(self, step: Callable[[State], State], key: Hashable = "", revision: int = 0) -> None:
        """Replace the state by `step(state)`, through a CUDA graph where there is one.

        `key` tells different steps apart. A new `revision` says that the other tensors that they
        read have moved in memory, so the graphs are captured again.
        """
        if revision != self._revision:
            self._replays, self._revision = {}, revision
        if key not in self._replays:
            self._replays[key] = self._captured(step) if has_graphs(self.state[0].device) else None
        if replay := self._replays[key]:
            replay()
        else:
            self._store(step(self.state))
