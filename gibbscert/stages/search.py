"""prior.h5, when there are several designs: short anneals pick one.

Each design gets a self-tuning anneal. If there are many, that is shorter, and the best few go on to
a Langevin path. The pick looks at the data, so every certificate pays the logarithm of the number
of all designs. The anneals here certify nothing.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.checkpoints import Checkpoint
from gibbscert.config.designs import Design
from gibbscert.models.loss import BoundedLoss
from gibbscert.models.potential import NetworkPotential
from gibbscert.models.precision import repeatable_arithmetic
from gibbscert.models.preprocessing import network_inputs
from gibbscert.models.risks import make_risk
from gibbscert.runtime.devices import choose_device, on_device, place, within_memory
from gibbscert.runtime.job import Job, digest
from gibbscert.runtime.stepping import run_steps
from gibbscert.sampling.langevin_path import certified_langevin_paths
from gibbscert.sampling.pilot import Pilot, PilotSettings
from gibbscert.sampling.resumable import Saved
from gibbscert.stages.learnt import designs_of, learnt_for
from gibbscert.stages.prior import make_prior, write_prior
from gibbscert.stages.promise import outlook
from gibbscert.stages.spec import FINAL_LENGTH, FINALISTS, Prior, first_round

SearchJob = Job[Prior.Inputs, Prior.SearchSettings]
FINAL_ROWS, MOST_FINAL_PATHS = 4000, 8  # on few rows C is noisy, and several paths cost little
MOST_WORKERS = 8
WORTH_WORKERS = 1e7  # rows × gradients; a worker takes seconds to start
OVERHEAD_ROWS = 1000  # that a gradient's fixed cost is worth


class _Trial(NamedTuple):
    design: Design
    pilot_steps: int
    final: bool = False


def _potential(job: SearchJob, design: Design) -> NetworkPotential:
    data, settings = hdf5.read(job.inputs.rows, "data", skip=["test"]), job.settings
    x, y = (part.to(choose_device(job.device)) for part in network_inputs(data, "train"))
    layout, prior, *_ = make_prior(job, design, data, learnt_for(job, data))
    place(layout, x)
    loss, lam = BoundedLoss(**settings.loss.as_json()).for_paths(design.path_p_min, settings.lam)
    risk = make_risk(layout, loss, x, y, len(data.meta["classes"]), balance=settings.balance)
    return NetworkPotential(risk, prior.to(x.device), lam)


def _mean_of_best(promises: Sequence[float], count: int) -> float:
    return float(np.nan_to_num(np.mean(sorted(promises)[:count] or np.nan), nan=2.0))


def _final_score(job: SearchJob, potential: NetworkPotential, pilot: Pilot) -> float:
    """Its paths have negative numbers, so they share no random number with a certified one."""
    steps = FINAL_LENGTH * job.settings.anneal.pilot_steps
    plan = pilot.langevin_plan(steps, checkpoints=24, step_scale=0.6, friction=0.2)
    count = int(np.clip(FINAL_ROWS // len(potential.risk), 1, MOST_FINAL_PATHS))
    paths = certified_langevin_paths(potential, plan, job.settings.seed, range(-count, 0))
    promises: list[list[float]] = [[] for _ in range(count)]
    while not paths.done:
        within_memory([potential.risk], paths.advance)
        if paths.step in plan.checkpoints:
            for k in paths.finite.nonzero()[:, 0].tolist():
                position, complexity = paths.phase.position[k : k + 1], float(paths.complexity[k])
                promises[k].append(outlook(potential, position, complexity).value)
    return float(np.mean([_mean_of_best(each, 3) for each in promises]))


def _score(job: SearchJob, trial: _Trial) -> float:
    potential, seed, anneal = _potential(job, trial.design), job.settings.seed, job.settings.anneal
    settings = PilotSettings(**{**anneal.as_json(), "pilot_steps": trial.pilot_steps})
    pilot = within_memory([potential.risk], lambda: Pilot(potential, seed, settings))
    promises = []
    while not pilot.done:
        within_memory([potential.risk], pilot.advance)
        if pilot.beta >= 0.5 and not trial.final:
            promises.append(outlook(potential, pilot.state.position, float(pilot.complexity)).value)
    return _final_score(job, potential, pilot) if trial.final else _mean_of_best(promises, 5)


def _score_in_worker(job: SearchJob, trial: _Trial) -> float:
    with repeatable_arithmetic():
        return _score(job, trial)


def _scores(job: SearchJob, trials: Sequence[_Trial], rows: int) -> Iterator[float]:
    """In order, and the same on any number of cores."""
    anneal = job.settings.anneal
    work = (
        (rows + OVERHEAD_ROWS)
        * len(job.settings.designs)
        * anneal.pilot_steps
        * anneal.leapfrog_steps
    )
    own_module = job.settings.designs[0].model.factory
    if job.threads == 1 or job.device != "cpu" or own_module or work < WORTH_WORKERS:
        return (_score(job, trial) for trial in trials)
    workers = Parallel(min(job.threads, MOST_WORKERS), return_as="generator", batch_size=1)
    return iter(workers(delayed(_score_in_worker)(job, trial) for trial in trials))


@on_device
def run(job: SearchJob) -> None:
    data = hdf5.read(job.inputs.rows, "data", skip=["test"])
    designs, learnt = designs_of(job, data), learnt_for(job, data)
    for design in designs:  # a design that cannot work stops the job before any is tried
        make_prior(job, design, data, learnt)
    fingerprint = job.fingerprint(digest(data), learnt and learnt.meta["provenance"], job.device)
    checkpoint = Checkpoint(
        job.output.parent / "checkpoints" / "prior", fingerprint, job.checkpoint_seconds
    )
    scores: list[float] = saved.meta["scores"] if (saved := checkpoint.restore()) else []

    def snapshot() -> Saved:
        return {}, {"scores": scores}

    def score(trials: Sequence[_Trial]) -> None:
        """Those that have no score yet."""
        coming = _scores(job, trials[len(scores) :], data.meta["n"])
        steps = range(len(scores), len(trials))
        run_steps(job, checkpoint, snapshot, steps, lambda: scores.append(next(coming)))

    two_rounds, steps = len(designs) > FINALISTS, job.settings.anneal.pilot_steps
    trials = [_Trial(design, first_round(steps) if two_rounds else steps) for design in designs]
    score(trials)
    ranked = np.argsort(scores[: len(designs)], kind="stable").tolist()
    tried: list[dict[str, Any]] = [
        {"hidden": d.model.hidden, "variance": d.variance, "p_min": d.path_p_min, "score": first}
        for d, first in zip(designs, scores, strict=False)
    ]
    if two_rounds:
        finalists = ranked[:FINALISTS]
        score([*trials, *(trials[k]._replace(final=True) for k in finalists)])
        for k, final in zip(finalists, scores[len(designs) :], strict=True):
            tried[k]["final_score"] = final
        ranked = sorted(finalists, key=lambda k: tried[k]["final_score"])
    write_prior(job, designs[ranked[0]], data, search=tried)
    checkpoint.clear()
