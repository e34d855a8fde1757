"""What each job asks of a scheduler, from the size of its work."""

import math
from dataclasses import dataclass

from gibbscert.config.resolve import Run
from gibbscert.config.slices import designs
from gibbscert.orchestration.sizes import size_of

FORWARD = 0.45  # the cost of a forward pass, in gradients
SLOW_CORE = 5e9  # floating-point operations a second that a request for time counts on
SLOW_GPU = 2e11
MOST_THREADS = 8


@dataclass(frozen=True)
class Request:
    mem_mb: int
    runtime: int  # minutes
    gpu: int | None  # None asks for no card


def _chain_gradients(run: Run, beta: float) -> float:
    hmc = run.experiment.hmc
    draws = hmc.draws_at(beta)
    if beta == 0:
        return hmc.chains * draws * FORWARD
    grid = hmc.step_size if isinstance(hmc.step_size, list) else []
    # The step sizes and the length that the chains of the built-in networks choose for themselves.
    usual, length = (0.004, 0.25) if hmc.sampler == "leapfrog" else (0.05 / beta ** (1 / 3), 1.4)
    step = hmc.step_size if isinstance(hmc.step_size, float) else usual

    def steps(step_size: float) -> float:
        if hmc.trajectory:
            return hmc.trajectory / step_size
        return hmc.steps or math.ceil(length / step_size)

    search = hmc.search_draws * sum(map(steps, grid))
    return hmc.chains * (search + (hmc.warmup + draws) * steps(step) + draws * FORWARD)


def gradients(run: Run, stage: str, beta: float = 1.0) -> float:
    """A job's work, in gradients of one network on all rows."""
    experiment = run.experiment
    anneal, candidates = experiment.anneal, len(designs(experiment))
    return {
        "prior": (candidates > 1) * candidates * experiment.search.steps * anneal.leapfrog_steps,
        "chains": _chain_gradients(run, beta),
        "mfvi_train": 5 * experiment.mfvi.epochs,  # small batches, and the optimiser's own work
        "mfvi_weighted": 5 * experiment.mfvi.epochs * (1 + len(experiment.mfvi.kl_weights) / 5),
        "mfvi_evaluate": experiment.mfvi.draws * FORWARD,
        "pilot": anneal.pilot_steps * anneal.leapfrog_steps,
        "path": anneal.steps * anneal.leapfrog_steps + 3 * anneal.checkpoints,
    }.get(stage, 0)


def threads(run: Run, stage: str, on_gpu: bool) -> int:
    """Several for the jobs that nothing else of their experiment can run beside. The number of
    threads changes no result."""
    size, experiment = size_of(run.experiment), run.experiment
    alone = stage == "pilot" or (stage == "path" and experiment.anneal.paths == 1)
    if on_gpu or not alone or experiment.model.factory:
        return 1
    return max(1, min(MOST_THREADS, size.rows // 8000))


def request(run: Run, stage: str, beta: float, attempt: int, on_gpu: bool) -> Request:
    """Memory grows by half, and time doubles, with each attempt."""
    size, work = size_of(run.experiment), gradients(run, stage, beta)
    vectors = run.experiment.hmc.chains if stage == "chains" else 3
    megabytes = (20 * size.rows * size.inputs + 300 * vectors * size.parameters) / 1e6
    seconds = work * (6 * size.rows * size.products / (SLOW_GPU if on_gpu else SLOW_CORE) + 0.005)
    return Request(
        mem_mb=math.ceil(((2500 if on_gpu else 900) + megabytes) * 1.5 ** (attempt - 1)),
        runtime=math.ceil((10 + seconds / 60) * 2 ** (attempt - 1)),
        gpu=1 if on_gpu and work > 0 else None,
    )
