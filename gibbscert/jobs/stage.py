"""Declare a stage, for Snakemake's rules, the in-process run and `plan` alike."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from gibbscert.config.resolve import Run
from gibbscert.config.values import Section
from gibbscert.jobs.sizes import Size, size_of

FORWARD = 0.45  # the cost of a forward pass, in gradients
SLOW_CORE = 5e9  # floating-point operations a second that a request for time counts on
SLOW_GPU = 2e11
MOST_THREADS = 8
MOST_RAISES = 2  # the retries that ask for more memory and time; later ones only resume
Reader = Callable[[Path], Mapping[str, Any] | None]


class Cost(NamedTuple):
    """This is a rough estimate of one job's work, for `plan` and for requests to a cluster."""

    gradients: float = 0  # each is the gradient of one network on all rows
    bytes: float = 0  # on disk
    batch: int = 1  # networks that are computed at once
    alone: bool = False  # no other job of its experiment can run beside it
    parts: int = 1  # the pieces of the job that can run at once, each on a core
    seconds: float = 0  # one core's time for the work other than gradients


@dataclass(frozen=True)
class Stage(ABC):
    """A subclass is one kind of job, and an instance one job. Paths are relative to the
    experiment's folder, and may hold a wildcard such as {beta}."""

    name: ClassVar[str]  # it names the job's log, and its entry in a certificate's provenance
    outputs: ClassVar[tuple[str, ...]]

    run: Run
    experiment: str
    wildcards: Mapping[str, str]
    read: Reader  # another job's JSON, if the inputs depend on it; None while only planning

    @classmethod
    def at(cls, **wildcards: object) -> Path:
        return Path(cls.outputs[0].format(**wildcards))

    @property
    def job_name(self) -> str:
        return self.name.format(**self.wildcards)

    @property
    @abstractmethod
    def script(self) -> str:
        """Return the name of the module whose `run(job)` does the work."""

    @abstractmethod
    def inputs(self) -> Section:
        """Return the job's input files. Each field is a path or a list of paths."""

    @abstractmethod
    def settings(self) -> Section:
        """Return the part of the config that the job reads. It runs again when this changes."""

    def cost(self, size: Size) -> Cost:
        """Return an estimate of the work and the disk space that the job takes."""
        return Cost()


@dataclass(frozen=True)
class Resources:
    """This holds what a job asks of a cluster or of this machine."""

    mem_mb: int
    runtime: int  # minutes
    gpu: int | None  # None asks for no card
    threads: int  # their number changes no result


def resources_of(stage: Stage, attempt: int, on_gpu: bool) -> Resources:
    """Return what the job needs. Memory grows by half, and time doubles, with each attempt."""
    size = size_of(stage.run.experiment)
    cost, raises = stage.cost(size), min(attempt - 1, MOST_RAISES)
    megabytes = (20 * size.rows * size.inputs + 300 * max(3, cost.batch) * size.parameters) / 1e6
    megabytes += 3 * size.raw_bytes / 1e6
    per_gradient = 6 * size.rows * size.products / (SLOW_GPU if on_gpu else SLOW_CORE) + 0.005
    shares_rows = cost.alone and not on_gpu and not stage.run.experiment.model.factory
    workers = 1 if on_gpu else min(MOST_THREADS, cost.parts)
    return Resources(
        mem_mb=math.ceil(((2500 if on_gpu else 900) + megabytes) * workers * 1.5**raises),
        runtime=math.ceil((10 + (cost.seconds + cost.gradients * per_gradient) / 60) * 2**raises),
        gpu=1 if on_gpu and (cost.gradients or cost.seconds) else None,
        threads=max(1, min(MOST_THREADS, size.rows // 8000)) if shares_rows else workers,
    )
