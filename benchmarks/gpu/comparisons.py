"""The device against the CPU. Both get the CPU's random numbers, and differ by rounding."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from torch import Tensor

from benchmarks.gpu import subjects
from gibbscert.base import hdf5
from gibbscert.base.streams import Streams
from gibbscert.methods.gibbs.keys import Sampler
from gibbscert.nn.compute import forces
from gibbscert.nn.compute.potential import NetworkPotential
from gibbscert.sampling.annealing import certified_paths
from gibbscert.sampling.chains import ChainSettings, HmcChains
from gibbscert.sampling.langevin_path import certified_langevin_paths
from gibbscert.sampling.noise import Noise
from gibbscert.sampling.pilot import PilotRun, PilotSettings
from gibbscert.sampling.potential import from_prior
from gibbscert.sampling.precision import repeatable_arithmetic

ONE_PASS, SHORT_RUN = 1e-4, 1e-2  # tolerances; a run's dynamics magnify rounding
FORCE_ROWS = 3000
Run = Callable[[NetworkPotential, PilotRun], tuple[Tensor, ...]]


def _difference(ours: list[np.ndarray], theirs: list[np.ndarray], tolerance: float) -> float:
    pairs = zip(ours, theirs, strict=True)
    largest = float(np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs]))
    if not largest <= tolerance:
        raise AssertionError(f"it differs from the CPU's by {largest:.2g}")
    return largest


def _piloted(potential: NetworkPotential) -> PilotRun:
    pilot = PilotRun(potential, 0, PilotSettings(8, 1.0, 3, 0.6, 0.85))
    while not pilot.done:
        pilot.advance()
    return pilot


def _one_pass(potential: NetworkPotential, _: PilotRun) -> tuple[Tensor, ...]:
    sizes = enumerate((4, 4, 1))
    states = [from_prior(potential, Noise(Streams(seed)), chains) for seed, chains in sizes]
    values = (tensor for state in states for tensor in (state.potential, state.gradient))
    return *values, potential.curvature(states[0].position)


def _pilot(potential: NetworkPotential, _: PilotRun) -> tuple[Tensor, ...]:
    pilot = _piloted(potential)
    return pilot.state.position, pilot.work


def _langevin_path(potential: NetworkPotential, pilot: PilotRun) -> tuple[Tensor, ...]:
    path = certified_langevin_paths(potential, [pilot.langevin_plan(8, 2, 0.6, 0.2)], 0, [0, 1])
    while not path.done:
        path.advance()
    return path.phase.position, path.complexity


def _metropolised_path(potential: NetworkPotential, pilot: PilotRun) -> tuple[Tensor, ...]:
    path = certified_paths(potential, pilot.plan(8, 2), 0, [0])
    while not path.done:
        path.advance()
    return path.state.position, path.work


def _chains(potential: NetworkPotential, _: PilotRun) -> tuple[Tensor, ...]:
    settings = Sampler(warmup=4, steps=3).model_dump(exclude={"keep_every"})
    chains = HmcChains(potential, 0, 0.1, ChainSettings(**settings))
    while not chains.ready:
        chains.prepare()
    chains.draw()
    return chains.state.position, chains.state.potential


RUNS: dict[str, Run] = {
    "pilot": _pilot,
    "Langevin path": _langevin_path,
    "Metropolised path": _metropolised_path,
    "Gibbs chains": _chains,
}


@repeatable_arithmetic()
@subjects.noise_of_the_host()
def _compare(run: Run, kind: str, device: str, tolerance: float) -> float:
    reference = subjects.potential(kind, "cpu")
    pilot, potential = _piloted(reference), subjects.potential(kind, device, reference)
    ours, again, theirs = (
        [tensor.cpu().numpy() for tensor in run(each, pilot)]
        for each in (potential, potential, reference)
    )
    if not all(map(np.array_equal, ours, again)):
        raise AssertionError("a second run gave other numbers")
    return _difference(ours, theirs, tolerance)


def energies(device: str, _: Path, kind: str) -> dict[str, float]:
    """With gradients and curvature, alone and in a batch."""
    return {"difference": _compare(_one_pass, kind, device, ONE_PASS)}


@repeatable_arithmetic()
@subjects.float16_forces()
def fast_force(device: str, _: Path, kind: str) -> dict[str, float]:
    """It passes a job's own check, and gives the same bits again."""
    potential = subjects.potential(kind, device, count=FORCE_ROWS, fast=True)
    if potential.backend.name == "float32":
        raise AssertionError("it fell back to float32")
    z = potential.scale.repeat(3, 1)
    if not potential.force(z).gradient.equal(potential.force(z).gradient):
        raise AssertionError("a second call gave other numbers")
    exact = forces.Float32Force(potential.risk, potential.geometry)
    return {"difference": forces.distance(potential.backend, exact)}


def short_run(device: str, _: Path, kind: str, run: str) -> dict[str, float]:
    return {"difference": _compare(RUNS[run], kind, device, SHORT_RUN)}


@subjects.noise_of_the_host()
def mean_field(device: str, folder: Path, kind: str) -> dict[str, float]:
    def fitted(where: str, name: str) -> list[np.ndarray]:
        pipeline = subjects.experiment(kind, folder / name, where)
        scores = hdf5.read(pipeline.make("mfvi/evaluation.h5"), "evaluation")
        posterior = hdf5.read(pipeline.make("mfvi/posterior.h5"), "posterior")
        return [posterior["mean"], posterior["scale"], scores["train/cross_entropy"]]

    return {"difference": _difference(fitted(device, "ours"), fitted("cpu", "theirs"), SHORT_RUN)}


def holdout(device: str, folder: Path, kind: str) -> dict[str, float]:
    def trained(where: str, name: str) -> list[np.ndarray]:
        file = subjects.experiment(kind, folder / name, where).make("holdout/trained.h5")
        return [hdf5.read(file, "trained")["mean"]]

    return {"difference": _difference(trained(device, "ours"), trained("cpu", "theirs"), SHORT_RUN)}
