"""The tensors that a module reads in one call, and that are neither its own nor its rows.

A copy shares closures, globals and class attributes with the original, and a hook that does not
fire leaves the weight that it last computed. Any of these may have been trained.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple | Mapping):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors(part)


class _Reads(TorchFunctionMode):
    """Keeps every tensor that it sees, so that no two share an id."""

    def __init__(self) -> None:
        super().__init__()
        self.read: dict[int, Tensor] = {}

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        self.read |= {id(tensor): tensor for tensor in _tensors((args, kwargs))}
        return function(*args, **(kwargs or {}))


def _read_in_a_call(module: nn.Module, x: Tensor) -> dict[int, Tensor]:
    rows = x.clone()
    with _Reads() as mode:
        module(rows)
    return mode.read


def lasting_reads(module: nn.Module, x: Tensor) -> list[Tensor]:
    """Those that two calls both read, besides the module's parameters and buffers."""
    first, second = _read_in_a_call(module, x), _read_in_a_call(module, x)
    own = set(map(id, (*module.parameters(), *module.buffers())))
    return [tensor for key, tensor in first.items() if key in second and key not in own]
