"""Cache the outputs of a module's frozen layers, so that they are computed once for each row.

A cached output answers only a layer's first call, and only if that call has the input that the
output came from. Every other call is computed.

A CUDA graph cannot compare inputs. So outputs are cached only for a layer that has finished before
any sampled weight is read, whose first input the weights therefore cannot reach.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as trees

from gibbscert.nn.layout import Layout
from gibbscert.nn.scores import agree
from gibbscert.nn.usermodules.copies import frozen_layers
from gibbscert.sampling import graphs

BLOCK = 250  # rows
PROBES = 5, 7  # two sizes of a batch, so that no other axis passes for the rows'
MOST_BYTES = 2 << 30  # beyond the size of the rows themselves
_ABOUT = ("__get__", "size", "dim", "numel", "is_floating_point")  # they read no value


class _FirstUse(TorchFunctionMode):
    """This mode notes whether the values of any of these weights have been read."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        super().__init__()
        self._weights, self.used = set(map(id, weights)), False

    def __torch_function__(
        self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        """Call a torch function, and set `used` if it reads the values of one of the weights."""
        result = function(*args, **(kwargs or {}))
        describes = getattr(function, "__name__", "") in _ABOUT and not isinstance(result, Tensor)
        if not describes and not self._weights.isdisjoint(
            map(id, trees.tree_leaves((args, kwargs)))
        ):
            self.used = True
        return result


class _LayerCall(NamedTuple):
    """This records what a layer was given and what it returned."""

    inputs: Any  # the arguments by position and by name
    output: Any


class _ByRow:
    """This marks a tensor whose first axis runs over the rows."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor


def _for_rows(tree: Any, indices: Tensor) -> Any:
    return trees.tree_map_only(_ByRow, lambda leaf: leaf.tensor[indices], tree)


def _copied(tree: Any) -> Any:
    return trees.tree_map_only(Tensor, Tensor.clone, tree)


def _same_leaf(first: Any, second: Any) -> bool:
    """Return whether two arguments are equal. A CUDA graph's capture compares no values."""
    if isinstance(first, Tensor) and isinstance(second, Tensor):
        alike = (first.shape, first.dtype) == (second.shape, second.dtype)
        return alike and (graphs.CAPTURING.get() or first.equal(second))
    plain = type(first) is type(second) and isinstance(first, int | float | str)
    return first is second or (plain and first == second)


def _same(first: Any, second: Any) -> bool:
    (ours, structure), (theirs, other) = trees.tree_flatten(first), trees.tree_flatten(second)
    return structure == other and all(map(_same_leaf, ours, theirs))


@contextmanager
def _intercepted(module: nn.Module, handlers: Mapping[str, Callable[..., Any]]) -> Iterator[None]:
    """Send each named layer's calls to its handler, with the layer's own `forward` in front."""

    def restore(layer: nn.Module, own: Any) -> None:
        del vars(layer)["forward"]
        vars(layer).update({"forward": own} if own else {})

    with ExitStack() as stack:
        for name, handler in handlers.items():
            layer = module.get_submodule(name)
            stack.callback(restore, layer, vars(layer).get("forward"))
            vars(layer)["forward"] = partial(handler, layer.forward)
        yield


def _attributes(layer: nn.Module) -> list[Any]:
    return [value for inner in layer.modules() for value in vars(inner).values()]


def _calls(module: nn.Module, names: Sequence[str], x: Tensor) -> dict[str, _LayerCall]:
    """Return the call of each named layer that is called once and early, and that changes neither
    its input nor an attribute that its caller might read."""
    calls: dict[str, list[_LayerCall | None]] = {name: [] for name in names}
    mode = _FirstUse(module.parameters())

    def record(name: str, forward: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call the layer, and record its input and output, or None if they cannot be cached."""
        layer = module.get_submodule(name)
        inputs, before = _copied((args, kwargs)), _attributes(layer)
        output = forward(*args, **kwargs)
        still = list(map(id, before)) == list(map(id, _attributes(layer)))
        usable = still and _same(inputs, (args, kwargs)) and not mode.used
        calls[name].append(_LayerCall(inputs, _copied(output)) if usable else None)
        return output

    with _intercepted(module, {name: partial(record, name) for name in names}), mode:
        module(x.clone())
    return {name: each[0] for name, each in calls.items() if len(each) == 1 and each[0]}


def _joined(calls: Sequence[_LayerCall], sizes: Sequence[int]) -> _LayerCall | None:
    """Return the calls on batches of these sizes as one, or None if they do not fit together.

    An input may be the same for every batch. All else must be a tensor by row, or None.
    """
    leaves, structures = zip(*map(trees.tree_flatten, calls), strict=True)
    if any(structure != structures[0] for structure in structures):
        return None
    joined: list[Any] = []
    for parts in zip(*leaves, strict=True):
        row_shape = getattr(parts[0], "shape", ())[1:]
        pairs = zip(parts, sizes, strict=True)
        if all(isinstance(p, Tensor) and p.shape == (size, *row_shape) for p, size in pairs):
            joined.append(_ByRow(torch.cat(parts)))
        elif all(_same_leaf(parts[0], part) for part in parts):
            joined.append(parts[0])
        else:
            return None
    call: _LayerCall = trees.tree_unflatten(joined, structures[0])
    outputs = [leaf for leaf in trees.tree_leaves(call.output) if leaf is not None]
    return call if outputs and all(isinstance(leaf, _ByRow) for leaf in outputs) else None


def _recorded(module: nn.Module, names: Sequence[str], batches: Sequence[Tensor]) -> dict[str, Any]:
    """Return by name the joined calls of the layers whose outputs can be kept."""
    made, sizes = [_calls(module, names, x) for x in batches], list(map(len, batches))
    everywhere = [name for name in names if all(name in calls for calls in made)]
    joined = {name: _joined([calls.pop(name) for calls in made], sizes) for name in everywhere}
    return {name: call for name, call in joined.items() if call}


class CachedFrozenLayers(nn.Module):
    """This wraps a module, and skips its frozen layers by using their cached outputs.

    A sampler runs the same rows thousands of times, and a frozen layer's output never changes. `x`
    holds all the rows, and `calls` holds each frozen layer's input and output for all of them, by
    the layer's name. The parameters are the module's.
    """

    def __init__(self, module: nn.Module, x: Tensor, calls: dict[str, _LayerCall]) -> None:
        super().__init__()
        self.module, self.x, self.calls = module, x, calls
        self.cache_hits: set[str] = set()  # the layers whose cached outputs the last pass used

    def forward(self, indices: Tensor) -> Any:
        """Return the module's output on the rows of `x` that have these indices.

        It equals a plain call of the module, but is faster, since frozen layers are looked up.
        """
        unused_calls, self.cache_hits = dict(self.calls), set()

        def cached_or_computed(
            name: str, forward: Callable[..., Any], /, *args: Any, **kwargs: Any
        ) -> Any:
            """Return the layer's cached output if this is its first call, with the cached input.

            Otherwise compute it by the layer's own `forward`.
            """
            cached = unused_calls.pop(name, None)
            if cached is None or not _same(_for_rows(cached.inputs, indices), (args, kwargs)):
                return forward(*args, **kwargs)
            self.cache_hits.add(name)
            return _for_rows(cached.output, indices)

        handlers = {name: partial(cached_or_computed, name) for name in self.calls}
        with _intercepted(self.module, handlers):
            return self.module(self.x[indices])


def _has_hooks(layer: nn.Module) -> bool:
    return any(inner._forward_hooks or inner._forward_pre_hooks for inner in layer.modules())


def _agrees(plain: Layout, kept: Layout, x: Tensor) -> bool:
    """Return whether the cached module gives the logits of the plain one.

    Other rows are computed in between, which would expose any state that a skipped layer sets.
    """
    weights = torch.randn(plain.size, generator=torch.Generator().manual_seed(0)).to(x.device)
    some = torch.arange(len(x) - 1, 0, -max(2, len(x) // BLOCK), device=x.device)
    expected, _ = plain.logits(weights, x[some]), plain.logits(weights, x[some - 1])
    try:
        return agree(expected, kept.logits(weights, some))
    except Exception:  # a user's module may raise anything
        return False


@torch.no_grad()
def with_frozen_layers_cached(
    layout: Layout, frozen: Collection[str], x: Tensor
) -> tuple[Layout, Tensor]:
    """Return a layout and inputs that give the same logits, with the frozen layers cached.

    They are the given ones if nothing can be cached, or if the cache would be too large.
    """
    module = layout.module
    names = [n for n in frozen_layers(module, frozen) if not _has_hooks(module.get_submodule(n))]
    probed = _recorded(module, names, [x[:rows] for rows in PROBES]) if names else {}
    by_row = (leaf.tensor for leaf in trees.tree_leaves(probed) if isinstance(leaf, _ByRow))
    if not 0 < len(x) * sum(tensor[0].nbytes for tensor in by_row) <= MOST_BYTES + x.nbytes:
        return layout, x
    wrapper = CachedFrozenLayers(module, x, _recorded(module, list(probed), x.split(BLOCK)))
    kept = Layout(wrapper)
    if not (_agrees(layout, kept, x) and wrapper.cache_hits):
        return layout, x
    # The input of any other layer depends on the batch that a row is in.
    wrapper.calls = {
        name: call for name, call in wrapper.calls.items() if name in wrapper.cache_hits
    }
    return kept, torch.arange(len(x), device=x.device)
