"""The thesis's experiments at their own sizes, on MNIST or on synthetic images as sparse."""

import sys
import time
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.gpu.subjects import QUICK
from benchmarks.mixing import rates
from gibbscert.base.errors import first_line
from gibbscert.base.streams import Streams
from gibbscert.certificate.schema import read_certificate
from gibbscert.config.resolve import merged, resolve
from gibbscert.data.dataset import Dataset
from gibbscert.methods.annealed.spec import AnnealedPilot
from gibbscert.methods.gibbs.keys import Sampler
from gibbscert.methods.shared.problem import Problem
from gibbscert.run.pipeline import Pipeline
from gibbscert.sampling import integrators
from gibbscert.sampling.graphs import Resident
from gibbscert.sampling.noise import Noise
from gibbscert.sampling.potential import from_prior
from gibbscert.sampling.precision import repeatable_arithmetic

INK = 0.19  # MNIST's share of pixels that are not black
ROWS, TEST_ROWS, SMALL_ROWS = 60000, 10000, 200
STROKES, STYLE = 40, 0.9
CHAINS, TIMED_STEPS = 32, 40
OUR_SECONDS, PEER_SECONDS = 10.0, 15.0  # of draws; the peer has them for each mass


@cache
def _images(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each is the brightest part of a sum of blobs, whose weights vary about its class's."""
    generator = np.random.default_rng(0)
    centres = generator.uniform(5, 23, (2, STROKES, 1, 1))
    squares = ((np.indices((28, 28))[:, None] - centres) ** 2).sum(0)
    blobs = np.exp(-squares / 8).reshape(STROKES, -1).astype(np.float32)
    y = generator.integers(10, size=count)
    weights = generator.standard_normal((10, STROKES))[y]
    weights += STYLE * generator.standard_normal(weights.shape)
    field = weights.astype(np.float32) @ blobs
    above = field - np.quantile(field[:1000], 1 - INK)
    return np.ceil(400 * above).clip(0, 255).astype(np.uint8).reshape(-1, 28, 28), y


@dataclass(frozen=True)
class Subject:
    name: str
    small: bool
    data_dir: str | None  # that holds MNIST

    @property
    def chains(self) -> int:
        return 4 if self.small else CHAINS

    def pipeline(self, device: str, folder: Path) -> Pipeline:
        changes = merged(QUICK, {"model": {"hidden": [4]}}) if self.small else {}
        run = resolve({"experiments": {self.name: changes}}).run(self.name)
        pipeline = Pipeline(run, self.name, folder, device=device, data_dir=self.data_dir)
        if self.data_dir and not self.small:
            pipeline.data()
            return pipeline
        data = run.experiment.data
        n, held = (SMALL_ROWS, SMALL_ROWS) if self.small else (data.train_size or ROWS, TEST_ROWS)
        x, y = _images(2 * SMALL_ROWS if self.small else ROWS + TEST_ROWS)
        classes = list("01" if data.binary else "0123456789")
        x, y = x[:, :: data.stride, :: data.stride], y % len(classes)
        scaling = {"kind": "affine", "centre": 33.0, "spread": 79.0}
        pipeline.data(Dataset(x[:n], y[:n], classes, (x[-held:], y[-held:]), [scaling]))
        return pipeline

    def problem(self, device: str, folder: Path) -> Problem:
        pipeline = self.pipeline(device, folder)
        pipeline.make("prior.h5")
        return Problem(pipeline.job(pipeline.stage_for(AnnealedPilot.at())))


@repeatable_arithmetic()
def gradient(device: str, folder: Path, subject: Subject) -> dict[str, float]:
    """A chain's share of a whole step of a trajectory: force, ramp and rotation."""
    problem = subject.problem(device, folder)
    potential = problem.potential(problem.risk(), 1.0, None, fast=True)

    def seconds(chains: int) -> float:
        state = from_prior(potential, Noise(Streams(0)), chains)
        pace = torch.full_like(state.position, 1e-3)
        ramp = 0.05 * potential.kink_speeds(state.position, torch.ones_like(potential.scale))
        trajectory, times = Resident(integrators.starting(state, 1.0, pace, ramp)), []
        for steps in (1, TIMED_STEPS):  # the first captures the graph
            for _ in range(steps):
                trajectory.apply(partial(integrators.split, potential))
            float(trajectory.state.position[0, 0])  # waits for a GPU
            times.append(time.perf_counter())
        return (times[1] - times[0]) / TIMED_STEPS / chains

    fast = potential.backend.name != "float32"
    return {"alone": seconds(1), "batched": seconds(subject.chains), "fast": fast}


@repeatable_arithmetic()
def mixing(device: str, folder: Path, subject: Subject) -> dict[str, float]:
    """At β = 1. BlackJAX, if installed, starts from our chains and gets its better mass."""
    problem, share = subject.problem(device, folder), 0.0 if subject.small else 1.0
    hmc = Sampler(chains=subject.chains, warmup=12 if subject.small else 100)
    chains, start = rates.warm_chains(problem, 1.0, hmc)
    ours = rates.rate_of(chains, share * OUR_SECONDS)
    try:
        from benchmarks.mixing.peer import MASSES, Peer

        peer = Peer(problem, 1.0, start)
        runs = [rates.rate_of(peer.tuned(mass), share * PEER_SECONDS) for mass in MASSES]
    except (ImportError, RuntimeError, TimeoutError) as error:  # no JAX, or none for this device
        print(f"BlackJAX is not measured ({first_line(error)}).", file=sys.stderr)
        return ours
    best = max(runs, key=lambda run: run["rate"])
    return ours | {f"peer_{key}": value for key, value in best.items()}


def annealed(device: str, folder: Path, subject: Subject) -> dict[str, float]:
    """Every stage after data.h5, one after another in this process."""
    pipeline, started = subject.pipeline(device, folder), time.perf_counter()
    file = pipeline.make("annealed/certificate.json")
    seconds = time.perf_counter() - started
    return {"seconds": seconds, "n": read_certificate(file)["n"]}
