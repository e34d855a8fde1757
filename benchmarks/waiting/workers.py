"""One process on each core. JAX has no setting for its threads, so each is pinned to its core."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from typing import NamedTuple

from benchmarks.problems import load_problem
from gibbscert.config.resolve import Run
from gibbscert.models.precision import repeatable_arithmetic
from gibbscert.stages.problem import Problem


class Subject(NamedTuple):
    experiment: str
    data_dir: str
    device: str

    @contextmanager
    def loaded(self) -> Iterator[tuple[Problem, Run]]:
        os.environ.update(
            JAX_PLATFORMS=self.device,
            JAX_DEFAULT_MATMUL_PRECISION="highest",  # no TF32, as in ours
            XLA_PYTHON_CLIENT_PREALLOCATE="false",
        )
        with tempfile.TemporaryDirectory() as scratch, repeatable_arithmetic():
            yield load_problem(self.experiment, Path(scratch), self.data_dir, self.device)


def _take_a_core(free: "SimpleQueue[int]") -> None:
    os.sched_setaffinity(0, [free.get()])


def workers(cores: Sequence[int]) -> ProcessPoolExecutor:
    context = get_context("spawn")
    free = context.SimpleQueue()
    for core in cores:
        free.put(core)
    return ProcessPoolExecutor(len(cores), context, _take_a_core, (free,))
