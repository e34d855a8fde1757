"""Writing a network in each format, and running the file that was written."""

import io
import logging
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gibbscert.base.errors import GibbscertError

Runner = Callable[[np.ndarray], np.ndarray]
INPUT, OUTPUT = "rows", "logits"


class _AnyRealType(nn.Module):
    """A cast would make the program insist on the type that it was traced with."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self.one: Tensor
        self.register_buffer("one", torch.ones(1, dtype=torch.float64))

    def forward(self, rows: Tensor) -> Tensor:
        logits: Tensor = self.network(rows * self.one)
        return logits


def _program(network: nn.Module, example: Tensor) -> torch.export.ExportedProgram:
    """`example` holds no real row, since the file keeps it."""
    any_batch = [{0: torch.export.Dim("batch")}]
    program = torch.export.export(network, (example,), dynamic_shapes=any_batch)
    for graph in program.graph_module.modules():
        for node in graph.graph.nodes:
            node.meta.pop("stack_trace", None)  # it holds paths of this machine
    return program


def _as_pt2(network: nn.Module, example: Tensor) -> bytes:
    content = io.BytesIO()
    torch.export.save(_program(_AnyRealType(network).eval(), example), content)
    return content.getvalue()


def _pt2_runner(content: bytes) -> Runner:
    with warnings.catch_warnings(action="ignore"):
        module = torch.export.load(io.BytesIO(content)).module()
    return lambda rows: module(torch.tensor(rows)).detach().numpy()


def _as_onnx(network: nn.Module, example: Tensor) -> bytes:
    if not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise GibbscertError("ONNX needs more packages. In a clone, run: pip install '.[onnx]'")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the libraries that it lacks
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        program = _program(network, example)
        model = torch.onnx.export(program, input_names=[INPUT], output_names=[OUTPUT])
    assert model is not None
    proto = model.model_proto
    for node in (*proto.graph.node, *(node for each in proto.functions for node in each.node)):
        del node.metadata_props[:]  # as do these
    return bytes(proto.SerializeToString())


def _onnx_runner(content: bytes) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # errors alone
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    return lambda rows: session.run([OUTPUT], {INPUT: rows})[0]


class Format(NamedTuple):
    content: Callable[[nn.Module, Tensor], bytes]
    runner: Callable[[bytes], Runner]


FORMATS = {".pt2": Format(_as_pt2, _pt2_runner), ".onnx": Format(_as_onnx, _onnx_runner)}
