"""The thesis's experiments at their own sizes, on synthetic images as sparse as MNIST's."""

import time
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks import gradients
from benchmarks.gpu.subjects import QUICK
from gibbscert.artifacts.certificate import read_certificate
from gibbscert.config.resolve import merged, resolve
from gibbscert.data.dataset import Dataset
from gibbscert.methods.annealed.spec import Pilot
from gibbscert.models.precision import repeatable_arithmetic
from gibbscert.pipeline import Pipeline
from gibbscert.stages.problem import Problem

INK = 0.19  # MNIST's share of pixels that are not black
ROWS, TEST_ROWS, SMALL_ROWS = 60000, 10000, 200
STROKES, STYLE = 40, 0.9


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


def _experiment(name: str, device: str, folder: Path, small: bool) -> Pipeline:
    changes = merged(QUICK, {"model": {"hidden": [4]}}) if small else {}
    run = resolve({"experiments": {name: changes}}).run(name)
    data = run.experiment.data
    n, held = (SMALL_ROWS, SMALL_ROWS) if small else (data.train_size or ROWS, TEST_ROWS)
    x, y = _images(2 * SMALL_ROWS if small else ROWS + TEST_ROWS)
    classes = list("01" if data.binary else "0123456789")
    x, y = x[:, :: data.stride, :: data.stride], y % len(classes)
    scaling = {"kind": "affine", "centre": 33.0, "spread": 79.0}
    pipeline = Pipeline(run, name, folder, device=device)
    pipeline.data(Dataset(x[:n], y[:n], classes, (x[-held:], y[-held:]), [scaling]))
    return pipeline


@repeatable_arithmetic()
def gradient(device: str, folder: Path, name: str, small: bool) -> dict[str, float]:
    pipeline = _experiment(name, device, folder, small)
    pipeline.make("prior.h5")
    return gradients.seconds(Problem(pipeline.job(pipeline.graph.stage_for(Pilot.at()))))


def certificate(device: str, folder: Path, name: str, method: str, small: bool) -> dict[str, float]:
    """Every stage after data.h5, one after another in this process."""
    pipeline, started = _experiment(name, device, folder, small), time.perf_counter()
    file = pipeline.make(f"{method}/certificate.json")
    seconds = time.perf_counter() - started
    return {"seconds": seconds, "n": read_certificate(file)["n"]}
