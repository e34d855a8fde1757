"""A module whose frozen layers' outputs are computed once for each row."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils import _pytree as trees

from gibbscert.losses.scores import agree
from gibbscert.models.layout import Layout
from gibbscert.usermodules.frozen import frozen_layers

BLOCK = 250  # rows
PROBES = 5, 7  # two sizes of a batch, so that no other axis passes for the rows'
MOST_BYTES = 2 << 30


@contextmanager
def _calls(module: nn.Module, names: Sequence[str]) -> Iterator[dict[str, list[Any]]]:
    """Copies of each named layer's outputs, call by call."""
    calls: dict[str, list[Any]] = {name: [] for name in names}

    def note(name: str, _: nn.Module, __: Any, output: Any) -> None:
        calls[name].append(trees.tree_map_only(Tensor, Tensor.clone, output))

    with ExitStack() as hooks:
        for name in names:
            hooks.enter_context(
                module.get_submodule(name).register_forward_hook(partial(note, name))
            )
        yield calls


def _outputs(layout: Layout, names: Sequence[str], x: Tensor, seed: int) -> dict[str, list[Any]]:
    """At random values of the sampled weights."""
    weights = torch.randn(layout.size, generator=torch.Generator().manual_seed(seed))
    with _calls(layout.module, names) as calls:
        layout.logits(weights.to(x.device), x)
    return calls


def _of_rows_alone(one: list[Any], other: list[Any], rows: int) -> bool:
    """Whether a layer is called once, and gives tensors by row that the weights do not move."""
    ours, theirs = trees.tree_leaves(one), trees.tree_leaves(other)
    return len(one) == len(other) == 1 and all(
        a is None or (isinstance(a, Tensor) and a.shape[:1] == (rows,) and a.equal(b))
        for a, b in zip(ours, theirs, strict=True)
    )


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


@torch.no_grad()
def remembering(layout: Layout, frozen: Collection[str], x: Tensor) -> tuple[Layout, Tensor]:
    """A layout and rows with the same logits: these, if nothing can be kept or it is too large."""
    names = list(frozen_layers(layout.module, frozen))
    for probe in (x[:rows] for rows in PROBES if names):
        one, other = (_outputs(layout, names, probe, seed) for seed in (0, 1))
        names = [name for name in names if _of_rows_alone(one[name], other[name], len(probe))]
    if not names:
        return layout, x
    leaves = trees.tree_leaves([one[name] for name in names])
    if len(x) * sum(leaf[0].nbytes for leaf in leaves if leaf is not None) > MOST_BYTES:
        return layout, x
    blocks = [_outputs(layout, names, block, 0) for block in x.split(BLOCK)]
    outputs = {name: trees.tree_map(_joined, *(b[name][0] for b in blocks)) for name in names}
    kept, numbers = Layout(Remembering(layout.module, x, outputs)), torch.arange(len(x))
    weights, some = layout.flatten(), numbers[:: -(-len(x) // BLOCK)].flip(0).to(x.device)
    same = agree(layout.logits(weights, x[some]), kept.logits(weights, some))
    return (kept, numbers.to(x.device)) if same else (layout, x)
