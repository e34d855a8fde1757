"""Whole stages on the device: graphs, resuming, and running out of memory."""

import gc
import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor

import gibbscert
from benchmarks.gpu import subjects
from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.base.streams import Streams
from gibbscert.jobs.checkpoints import Checkpoint, Snapshot
from gibbscert.methods.gibbs.keys import Sampler
from gibbscert.methods.verification.verify import verify
from gibbscert.nn.compute.backends.perceptron import PerceptronRisk
from gibbscert.nn.compute.driven import FORCE_KEEPS_STATE, Driven, Gradient
from gibbscert.nn.usermodules.copies import move
from gibbscert.sampling import graphs
from gibbscert.sampling.chains import ChainSettings, HmcChains
from gibbscert.sampling.graphs import NotCaptured, refusing_to_wait
from gibbscert.sampling.langevin_path import certified_langevin_paths
from gibbscert.sampling.noise import Noise
from gibbscert.sampling.pilot import PilotRun, PilotSettings
from gibbscert.sampling.precision import repeatable_arithmetic

RESUMED = {
    "annealed/pilot.h5": "pilot",
    "annealed/paths/path_0.h5": "path",
    "chains/beta_1.0.h5": "chains",
    "mfvi/posterior.h5": "posterior",
}


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def noise(device: str, _: Path) -> None:
    """Neighbouring names, as those of two steps, paths and βs are."""
    like, size = torch.zeros((), dtype=torch.float64, device=device), 200_000
    paths = Noise(Streams(0, "path", 0), Streams(0, "path", 1))
    names = paths.child("step", 1), paths.child("step", 2), Noise(Streams(0, "chains", 1.0))
    drawn = torch.cat([name.normal((2, size), like) for name in names]).cpu()
    _require(drawn[:2].equal(names[0].normal((2, size), like).cpu()), "a name gave other numbers")
    products = drawn @ drawn.T / size - torch.eye(len(drawn))
    errors = torch.cat(
        [drawn.mean(1), products.flatten() / 2**0.5, (drawn**4 - 3).mean(1) / 96**0.5]
    )
    _require(errors.abs().max() < 5 / size**0.5, "its moments are not those of independent normals")


def _steps(kind: str, device: str) -> list[Callable[[], object]]:
    """A draw of warm chains and a step of two paths, each of which has been taken once."""
    potential = subjects.potential(kind, device, fast=True)
    settings = Sampler(warmup=4, steps=3).model_dump(exclude={"keep_every"})
    chains = HmcChains(potential, 0, 0.1, ChainSettings(**settings))
    while not chains.ready:
        chains.prepare()
    pilot = PilotRun(potential, 0, PilotSettings(8, 1.0, 3, 0.6, 0.85))
    while not pilot.done:
        pilot.advance()
    paths = certified_langevin_paths(potential, [pilot.langevin_plan(8, 2, 0.6, 0.2)], 0, [0, 1])
    chains.draw()
    paths.advance()
    return [chains.draw, paths.advance]


@repeatable_arithmetic()
@subjects.float16_forces()
def graph(device: str, _: Path, kind: str) -> None:
    """The steps of a warm-up, a trajectory, a pilot and a path are captured, except with the module
    that branches, which must say so."""
    counted = mock.patch.object(graphs, "captured", side_effect=graphs.captured)
    with warnings.catch_warnings(record=True, action="always") as caught, counted as captures:
        _steps(kind, device)
        tries = captures.call_count
        captures.reset_mock()  # its record of the calls would keep the graphs alive
    fallbacks = [str(each.message) for each in caught if each.category is NotCaptured]
    _require((tries, len(fallbacks)) == (4, 4 * ("branching" in kind)), f"fallbacks: {fallbacks}")


@repeatable_arithmetic()
@subjects.float16_forces()
def nothing_read_back(device: str, _: Path) -> None:
    steps = _steps("dense", device)
    with refusing_to_wait():
        for step in steps:
            step()


@subjects.float16_forces()
def certificate(device: str, folder: Path, kind: str, sampler: str) -> None:
    """Of every method, made on the device with no fallback, and verified on the CPU."""
    searched: dict[str, Any] = {"prior": {"variance": None}} if kind == "dense" else {}
    paths = {"paths": 2, "batch": 2} if kind == "dense" else {}
    changes = {"anneal": {"sampler": sampler, **paths}, "search": {"steps": 8}, **searched}
    changes["balance"] = kind == "dense"
    pipeline = subjects.experiment(kind, folder, device, **changes)
    with warnings.catch_warnings(action="error", category=NotCaptured):
        made_on = pipeline.certificate()["provenance"]["device"]
    name = torch.cuda.get_device_name() if device == "cuda" else "cpu"
    _require(name in made_on, f"it was made on {made_on}")
    findings = verify(folder, pipeline.options["module"])
    _require(not findings, f"it does not verify: {findings}")


def given_on_the_card(device: str, _: Path) -> None:
    """A model and a prior's map with plain tensor attributes go to the CPU for their checks, and
    back for the search and the path."""
    model, prior_map, data = subjects.Masked(), subjects.Tapered(), subjects.rows()
    for module in (model, prior_map):
        move(module, torch.device(device))
    settings: dict[str, Any] = {"anneal": subjects.QUICK["anneal"], "search": {"steps": 8}}
    settings |= {"prior": {"map": prior_map, "variance": None}, "constants": ["mask", "map"]}
    result = gibbscert.certify(model, data.x, data.y, device=device, **settings)
    made_on = result.certificate["provenance"]["device"]
    name = torch.cuda.get_device_name() if device == "cuda" else "cpu"
    _require(name in made_on, f"it was made on {made_on}")
    result.verify()


@repeatable_arithmetic()
def random_force(device: str, _: Path) -> None:
    """Its draws so seldom change its answer that only the generator's state gives it away."""

    def force(z: Tensor, step: int, gradient: Gradient) -> Tensor:
        return gradient(z) * (torch.rand_like(z) > 1e-12)

    potential = subjects.potential("dense", device)
    Driven(potential, lambda z, step, gradient: gradient(z), 8)
    try:
        Driven(potential, force, 8)
    except GibbscertError as error:
        _require(str(error) == FORCE_KEEPS_STATE, str(error))
    else:
        raise AssertionError("it was accepted")


@subjects.float16_forces()
def resuming(device: str, folder: Path, target: str) -> None:
    """A job that is stopped after five steps goes on to the same bits."""
    pipeline = subjects.experiment("dense", folder, device)
    whole = hdf5.read(pipeline.make(target), RESUMED[target]).arrays
    stage, steps = pipeline.stage_for(Path(target)), iter(range(1, 6))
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
    total = PerceptronRisk.total

    def limited(
        risk: PerceptronRisk, weights: Tensor, ramp: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        if risk.block_rows > rows:
            raise torch.OutOfMemoryError
        return total(risk, weights, ramp)

    return mock.patch.object(PerceptronRisk, "total", limited)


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
