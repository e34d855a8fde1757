"""What a job asks of a scheduler, from the size of its work."""

import math
from dataclasses import dataclass

from gibbscert.jobs.sizes import size_of
from gibbscert.jobs.stage import Stage

SLOW_CORE = 5e9  # floating-point operations a second that a request for time counts on
SLOW_GPU = 2e11
MOST_THREADS = 8
MOST_RAISES = 2  # of a request; later attempts only go on from a checkpoint


@dataclass(frozen=True)
class Request:
    mem_mb: int
    runtime: int  # minutes
    gpu: int | None  # None asks for no card
    threads: int  # their number changes no result


def request(stage: Stage, attempt: int, on_gpu: bool) -> Request:
    """Memory grows by half, and time doubles, with each attempt."""
    size = size_of(stage.run.experiment)
    cost, raises = stage.cost(size), min(attempt - 1, MOST_RAISES)
    megabytes = (20 * size.rows * size.inputs + 300 * max(3, cost.batch) * size.parameters) / 1e6
    megabytes += 3 * size.raw_bytes / 1e6
    per_gradient = 6 * size.rows * size.products / (SLOW_GPU if on_gpu else SLOW_CORE) + 0.005
    shares_rows = cost.alone and not on_gpu and not stage.run.experiment.model.factory
    workers = 1 if on_gpu else min(MOST_THREADS, cost.parts)
    return Request(
        mem_mb=math.ceil(((2500 if on_gpu else 900) + megabytes) * workers * 1.5**raises),
        runtime=math.ceil((10 + (cost.seconds + cost.gradients * per_gradient) / 60) * 2**raises),
        gpu=1 if on_gpu and (cost.gradients or cost.seconds) else None,
        threads=max(1, min(MOST_THREADS, size.rows // 8000)) if shares_rows else workers,
    )
