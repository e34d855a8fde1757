"""What a CPU can imitate of a card: its generator's interface, its float16 forces, and its graphs.

An imitated graph records the operators of one call and repeats them on the same tensors, as a CUDA
graph repeats kernels. So a Python number that changes, or a tensor that moves, gives other results.
"""

from contextlib import contextmanager
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks.gpu.subjects import float16_forces
from gibbscert.methods.shared import problem
from gibbscert.nn.compute import products
from gibbscert.sampling import graphs, noise

aten = torch.ops.aten
WAITING = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal, aten.lift_fresh}


class Recording(TorchDispatchMode):
    """It refuses what would make a card wait: reading a value back, or sending one from a list."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        if operator.overloadpacket in WAITING:
            raise RuntimeError(f"{operator} waits for the device")
        result = operator(*arguments, **(keywords or {}))
        if not (operator.is_view or torch.Tag.inplace_view in operator.tags):
            self.calls.append((operator, arguments, keywords or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        for operator, arguments, keywords, recorded in self.calls:
            result = operator(*arguments, **keywords)
            for old, new in zip(tree_leaves(recorded), tree_leaves(result), strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.data.copy_(new.reshape(old.shape))


@contextmanager
def refusing_to_wait():
    def refuse(*_, **__):
        raise RuntimeError("a tensor is read back")

    read_back = dict.fromkeys(["cpu", "numpy", "tolist"], refuse)
    with mock.patch.multiple(torch.Tensor, **read_back), Recording() as recording:
        yield recording


def captured(work, undo):
    work()
    undo()
    with refusing_to_wait() as recording:
        work()
    return recording.replay


@contextmanager
def card(with_graphs=True):
    with (
        float16_forces(),
        mock.patch.object(noise, "fill", noise.fill_by_torch),
        mock.patch.object(products, "in_numpy", lambda _: False),  # a graph would miss those
        mock.patch.object(problem, "held", lambda entry: entry),  # as it is off the CPU
        mock.patch.multiple(graphs, has_graphs=lambda _: with_graphs, captured=captured),
    ):
        yield
