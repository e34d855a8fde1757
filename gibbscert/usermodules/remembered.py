"""A module whose frozen layers' outputs are computed once for each row.

That is done only for a layer that has finished before any sampled weight is read, so that the
weights cannot reach it. Equal outputs at a few weights would prove nothing: a gate may be shut.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as trees

from gibbscert.losses.scores import agree
from gibbscert.models.layout import Layout
from gibbscert.usermodules.frozen import frozen_layers

BLOCK = 250  # rows
PROBES = 5, 7  # two sizes of a batch, so that no other axis passes for the rows'
MOST_BYTES = 2 << 30
_ABOUT = ("__get__", "size", "dim", "numel", "is_floating_point")  # they read no value


class _FirstUse(TorchFunctionMode):
    """Notes whether the values of any of these weights have been read."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        super().__init__()
        self._weights, self.used = set(map(id, weights)), False

    def __torch_function__(
        self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        describes = getattr(function, "__name__", "") in _ABOUT and not isinstance(result, Tensor)
        if not describes and not self._weights.isdisjoint(
            map(id, trees.tree_leaves((args, kwargs)))
        ):
            self.used = True
        return result


def _attributes(layer: nn.Module) -> list[Any]:
    return [value for inner in layer.modules() for value in vars(inner).values()]


def _outputs(module: nn.Module, names: Sequence[str], x: Tensor) -> dict[str, Any]:
    """Copies, of each named layer that is called once and early, gives tensors by row, and sets no
    attribute that its caller might read."""
    calls: dict[str, list[Any]] = {name: [] for name in names}
    layers = {name: module.get_submodule(name) for name in names}
    mode = _FirstUse(module.parameters())

    def note(name: str, _: nn.Module, __: Any, output: Any) -> None:
        calls[name].append(None if mode.used else trees.tree_map_only(Tensor, Tensor.clone, output))

    def by_row(output: Any) -> bool:
        leaves = [leaf for leaf in trees.tree_leaves(output) if leaf is not None]
        return bool(leaves) and all(
            getattr(t, "shape", ())[:1] == x.shape[:1] and isinstance(t, Tensor) for t in leaves
        )

    before = {name: _attributes(layer) for name, layer in layers.items()}
    with ExitStack() as stack:
        for name, layer in layers.items():
            stack.enter_context(layer.register_forward_hook(partial(note, name)))
        with mode:
            module(x.clone())
    still = (n for n in names if list(map(id, _attributes(layers[n]))) == list(map(id, before[n])))
    return {
        name: calls[name][0] for name in still if len(calls[name]) == 1 and by_row(calls[name][0])
    }


def _has_hooks(layer: nn.Module) -> bool:
    return any(inner._forward_hooks or inner._forward_pre_hooks for inner in layer.modules())


class Remembering(nn.Module):
    """It takes the numbers of rows in place of the rows. Its parameters are the module's."""

    x: Tensor

    def __init__(self, module: nn.Module, x: Tensor, outputs: dict[str, Any]) -> None:
        super().__init__()
        leaves, self._tree = trees.tree_flatten(outputs)
        self.module, self._leaves = module, [f"output_{k}" for k in range(len(leaves))]
        for name, tensor in (("x", x), *zip(self._leaves, leaves, strict=True)):
            self.register_buffer(name, tensor)

    def forward(self, rows: Tensor) -> Any:
        stored = (getattr(self, name) for name in self._leaves)
        outputs = trees.tree_unflatten([t if t is None else t[rows] for t in stored], self._tree)
        with ExitStack() as stack:
            for name, output in outputs.items():
                layer = self.module.get_submodule(name)
                stack.enter_context(_answering(layer, output))
            return self.module(self.x[rows])


@contextmanager
def _answering(layer: nn.Module, output: Any) -> Iterator[None]:
    own = vars(layer).get("forward")
    vars(layer)["forward"] = lambda *_, **__: output
    try:
        yield
    finally:
        del vars(layer)["forward"]
        vars(layer).update({"forward": own} if own else {})


def _joined(*blocks: Tensor | None) -> Tensor | None:
    return None if blocks[0] is None else torch.cat([b for b in blocks if b is not None])


def _agrees(plain: Layout, kept: Layout, x: Tensor) -> bool:
    """Other rows come in between, which would show anything that a skipped layer leaves behind."""
    weights = torch.randn(plain.size, generator=torch.Generator().manual_seed(0)).to(x.device)
    some = torch.arange(len(x) - 1, 0, -max(2, len(x) // BLOCK), device=x.device)
    expected, _ = plain.logits(weights, x[some]), plain.logits(weights, x[some - 1])
    try:
        return agree(expected, kept.logits(weights, some))
    except Exception:  # a user's module may raise anything
        return False


@torch.no_grad()
def remembering(layout: Layout, frozen: Collection[str], x: Tensor) -> tuple[Layout, Tensor]:
    """A layout and rows with the same logits: these, if nothing can be kept or it is too large."""
    module = layout.module
    names = [n for n in frozen_layers(module, frozen) if not _has_hooks(module.get_submodule(n))]
    probed: dict[str, Any] = {}
    for rows in PROBES:
        probed = _outputs(module, names, x[:rows]) if names else {}
        names = list(probed)
    row_bytes = sum(leaf[0].nbytes for leaf in trees.tree_leaves(probed) if leaf is not None)
    if not 0 < len(x) * row_bytes <= MOST_BYTES:
        return layout, x
    blocks = [_outputs(module, names, block) for block in x.split(BLOCK)]
    if any(list(block) != names for block in blocks):
        return layout, x
    kept = Layout(Remembering(module, x, trees.tree_map(_joined, *blocks)))
    numbers = torch.arange(len(x), device=x.device)
    return (kept, numbers) if _agrees(layout, kept, x) else (layout, x)
