"""Write a network in each export format, and run the file that was written."""

import io
import logging
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gibbscert.base.errors import GibbscertError
from gibbscert.nn.delivery.network import CertifiedNetwork

Runner = Callable[[np.ndarray], Sequence[np.ndarray]]  # it gives each of the outputs
INPUT = "rows"


class _AllOutputs(nn.Module):
    """This module returns one tensor, or a tuple if the rule gives sets or intervals."""

    def __init__(self, network: CertifiedNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, rows: Tensor) -> Tensor | tuple[Tensor, ...]:
        # One more row, since a network that reshapes by -1 fails on an empty batch.
        padded = torch.cat([rows, rows.new_zeros(1, *rows.shape[1:])])
        outputs = tuple(each[:-1] for each in self.network.outputs(padded).values())
        return outputs if len(outputs) > 1 else outputs[0]


class _AnyRealType(nn.Module):
    """This module takes rows of any real type, by multiplying them by 1.0 in float64.

    A cast would make the program insist on the type that it was traced with.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self.one: Tensor
        self.register_buffer("one", torch.ones(1, dtype=torch.float64))

    def forward(self, rows: Tensor) -> Any:
        return self.network(rows * self.one)


def _program(network: nn.Module, example: Tensor) -> torch.export.ExportedProgram:
    """Trace the network for any batch size. The file keeps `example`, so it is no real row."""
    any_batch = [{0: torch.export.Dim("batch")}]
    program = torch.export.export(network, (example,), dynamic_shapes=any_batch)
    for graph in program.graph_module.modules():
        for node in graph.graph.nodes:
            node.meta.pop("stack_trace", None)  # it holds paths of this machine
    return program


def _as_pt2(network: CertifiedNetwork, example: Tensor) -> bytes:
    content = io.BytesIO()
    torch.export.save(_program(_AnyRealType(_AllOutputs(network)).eval(), example), content)
    return content.getvalue()


def _pt2_runner(content: bytes) -> Runner:
    """Load the bytes of a .pt2 file, and return a function from rows to its outputs."""
    with warnings.catch_warnings(action="ignore"):
        module = torch.export.load(io.BytesIO(content)).module()

    def run(rows: np.ndarray) -> list[np.ndarray]:
        made = module(torch.tensor(rows))
        return [each.detach().numpy() for each in ([made] if isinstance(made, Tensor) else made)]

    return run


def _as_onnx(network: CertifiedNetwork, example: Tensor) -> bytes:
    """Return the network as an ONNX file, without any path of this machine."""
    if not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise GibbscertError("ONNX needs more packages. In a clone, run: pip install '.[onnx]'")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the libraries that it lacks
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        program, names = _program(_AllOutputs(network).eval(), example), [*network.outputs(example)]
        model = torch.onnx.export(program, input_names=[INPUT], output_names=names)
    assert model is not None
    proto = model.model_proto
    for node in (*proto.graph.node, *(node for each in proto.functions for node in each.node)):
        del node.metadata_props[:]  # they hold paths of this machine
    return bytes(proto.SerializeToString())


def _onnx_runner(content: bytes) -> Runner:
    """Load the bytes of an ONNX file, and return a function from rows to its outputs."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # errors alone
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    return lambda rows: session.run(None, {INPUT: rows})


class Format(NamedTuple):
    content: Callable[[CertifiedNetwork, Tensor], bytes]
    runner: Callable[[bytes], Runner]


FORMATS = {".pt2": Format(_as_pt2, _pt2_runner), ".onnx": Format(_as_onnx, _onnx_runner)}
