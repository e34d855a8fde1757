"""Whole stages on the device: graphs, resuming, and running out of memory."""

import gc
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor

from benchmarks.gpu import subjects
from gibbscert.artifacts import hdf5
from gibbscert.artifacts.checkpoints import Checkpoint, Snapshot
from gibbscert.errors import GibbscertError
from gibbscert.models.fast_risk import FastRisk
from gibbscert.models.graphs import NotCaptured
from gibbscert.models.precision import repeatable_arithmetic
from gibbscert.verify import verify

RESUMED = {
    "annealed/pilot.h5": "pilot",
    "annealed/paths/path_0.h5": "path",
    "chains/beta_1.0.h5": "chains",
    "mfvi/posterior.h5": "posterior",
}


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


@repeatable_arithmetic()
def graph(device: str, _: Path, kind: str) -> None:
    """Every module is captured, but the one that branches, which must say so."""
    potential, capturable = subjects.potential(kind, device), "branching" not in kind
    with warnings.catch_warnings(record=True, action="always") as caught:
        for chains in (4, 1, 4):
            potential(potential.scale.repeat(chains, 1))
    fallbacks = [str(each.message) for each in caught if each.category is NotCaptured]
    wanted = (2, 0) if capturable else (0, 1)
    _require((len(potential.graphs), len(fallbacks)) == wanted, f"fallbacks: {fallbacks}")


def certificate(device: str, folder: Path, kind: str, sampler: str) -> None:
    """Of every method, made on the device with no fallback, and verified on the CPU."""
    searched: dict[str, Any] = {"prior": {"variance": None}} if kind == "dense" else {}
    changes = {"anneal": {"sampler": sampler}, "search": {"steps": 8}, **searched}
    changes["balance"] = kind == "dense"
    pipeline = subjects.experiment(kind, folder, device, **changes)
    with warnings.catch_warnings(action="error", category=NotCaptured):
        made_on = pipeline.certificate()["provenance"]["device"]
    name = torch.cuda.get_device_name() if device == "cuda" else "cpu"
    _require(name in made_on, f"it was made on {made_on}")
    findings = verify(folder, pipeline.options["module"])
    _require(not findings, f"it does not verify: {findings}")


def resuming(device: str, folder: Path, target: str) -> None:
    """A job that is stopped after five steps goes on to the same bits."""
    pipeline = subjects.experiment("dense", folder, device)
    whole = hdf5.read(pipeline.make(target), RESUMED[target]).arrays
    stage, steps = pipeline.graph.stage_for(Path(target)), iter(range(1, 6))
    for checkpoints in (folder / "checkpoints").rglob("state.h5"):
        checkpoints.unlink()

    def stop(checkpoint: Checkpoint, snapshot: Snapshot) -> None:
        if next(steps) == 5:
            checkpoint.save(snapshot)
            raise InterruptedError

    with mock.patch.object(Checkpoint, "save_if_due", stop), suppress(InterruptedError):
        pipeline.do(stage)
    with redirect_stderr(io.StringIO()) as said:
        pipeline.do(stage)
    _require("Continuing from" in said.getvalue(), "it started afresh")
    resumed = hdf5.read(folder / target, RESUMED[target]).arrays
    np.testing.assert_equal(dict(resumed), dict(whole))


@contextmanager
def _memory_of(megabytes: int) -> Iterator[None]:
    """A limit on this process's allocator, beyond what it holds now."""
    gc.collect()
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + megabytes * 2**20
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def _blocks_of_at_most(rows: int) -> Any:
    """A CPU's allocator has no limit to set, so its failure is put in by hand."""
    total = FastRisk.total

    def limited(risk: FastRisk, weights: Tensor) -> tuple[Tensor, Tensor]:
        if risk.block_rows > rows:
            raise torch.OutOfMemoryError
        return total(risk, weights)

    return mock.patch.object(FastRisk, "total", limited)


def smaller_blocks(device: str, folder: Path) -> None:
    on_gpu = device == "cuda"
    count, width = (60000, 2048) if on_gpu else (200, 4)
    changes = {"model": {"hidden": [width]}, "methods": ["annealed"]}
    pipeline = subjects.experiment("dense", folder, device, count, **changes)
    limit = _memory_of(600) if on_gpu else _blocks_of_at_most(60)
    with limit, redirect_stderr(io.StringIO()) as said:
        pipeline.certificate()
    _require("going on in blocks" in said.getvalue(), "it never ran out of memory")
    _require(not verify(folder), "it does not verify")


def _ends_on_the_cpu(folder: Path, cause: str, count: int = 200, **changes: Any) -> None:
    """With `auto`; and with `cuda` the error names the cause."""

    def pilot(device: str) -> Path:
        pipeline = subjects.experiment("user's", folder / device, device, count, **changes)
        return pipeline.make("annealed/pilot.h5")

    made_on = hdf5.read(pilot("auto"), "pilot").meta["provenance"]["device"]
    _require(made_on == "cpu", f"it was made on {made_on}")
    try:
        pilot("cuda")
    except GibbscertError as error:
        _require(cause in str(error), str(error))
    else:
        raise AssertionError("device: cuda gave no error")


def rows_that_do_not_fit(_: str, folder: Path) -> None:
    with _memory_of(0):
        _ends_on_the_cpu(folder, "memory", 300000)


def module_that_needs_the_cpu(_: str, folder: Path) -> None:
    _ends_on_the_cpu(folder, "The model fails on the GPU", module=subjects.CpuOnly())
