"""prior.h5, when there are several designs: short anneals pick one.

Each design gets a self-tuning anneal. If there are many, that is shorter, and the best few go on to
a Langevin path. Designs that differ in the prior's variance alone are chains of one batch. The pick
looks at the data, so every certificate pays the logarithm of the number of all their priors. The
anneals here certify nothing.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from joblib import Parallel, delayed
from torch import Tensor

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.checkpoints import Checkpoint
from gibbscert.base.precision import repeatable_arithmetic
from gibbscert.compute.energies import make_risk
from gibbscert.compute.potential import NetworkPotential
from gibbscert.config.designs import Design, batches_of
from gibbscert.features.scaling import network_inputs
from gibbscert.losses.cross_entropy import loss_for
from gibbscert.models import prior as priors
from gibbscert.runtime.devices import choose_device, on_device, place
from gibbscert.runtime.fitting import within_memory
from gibbscert.runtime.job import Job, digest
from gibbscert.runtime.stepping import run_steps
from gibbscert.sampling.langevin_path import certified_langevin_paths
from gibbscert.sampling.pilot import Pilot, PilotSettings
from gibbscert.sampling.resumable import Saved
from gibbscert.stages.learnt_mean import designs_of, learnt_for
from gibbscert.stages.prior import make_prior, write_prior
from gibbscert.stages.rough_bound import effective_rows, error_rate, rough_bound
from gibbscert.stages.spec import FINAL_LENGTH, FINALISTS, Prior, first_round

SearchJob = Job[Prior.Inputs, Prior.SearchSettings]
FINAL_ROWS, MOST_FINAL_PATHS = 4000, 8  # on few rows C is noisy, and several paths cost little
MOST_WORKERS = 8
WORTH_WORKERS = 1e7  # rows × gradients; a worker takes seconds to start
OVERHEAD_ROWS = 1000  # that a gradient's fixed cost is worth
WORST = 2.0  # the score of an anneal that reached no network


class _Trial(NamedTuple):
    places: list[int]  # of its designs among all
    designs: list[Design]  # one batch
    pilot_steps: int
    final: bool


def _potential(job: SearchJob, designs: Sequence[Design]) -> NetworkPotential:
    """Chain k has the prior of design k."""
    data, settings = hdf5.read(job.inputs.rows, "data", skip=["test"]), job.settings
    x, y = (part.to(choose_device(job.device)) for part in network_inputs(data, "train"))
    layout, first, *_ = make_prior(job, designs[0], data, learnt_for(job, data))
    scales = torch.stack([priors.layer_scales(layout, design.variance) for design in designs])
    prior = priors.Prior(first.mean, scales).to(x.device)
    place(layout, x)
    loss = loss_for(settings.loss.as_json(), len(data.meta["classes"]))
    loss, lam = loss.for_paths(designs[0].path_p_min, settings.lam)
    risk = make_risk(layout, loss, x, y, len(data.meta["classes"]), balance=settings.balance)
    return within_memory([risk], lambda: NetworkPotential(risk, prior, lam, fast=True))


def _scores_of(potential: NetworkPotential, looks: Sequence[Tensor], best: int) -> np.ndarray:
    """Each chain's mean over its `best` looks. A look is an error and a complexity by chain, and
    counts only if that is finite."""
    errors, complexities = torch.stack(list(looks), 1).cpu().numpy()
    bounds = rough_bound(errors, complexities, effective_rows(potential.risk))
    lowest = np.sort(np.where(np.isfinite(complexities), bounds, np.nan), 0)[:best]
    return np.asarray(np.ma.masked_invalid(lowest).mean(0).filled(WORST))


def _final_scores(job: SearchJob, piloted: NetworkPotential, pilot: Pilot) -> np.ndarray:
    """Its paths have negative numbers, so they share no random number with a certified one."""
    steps, designs = FINAL_LENGTH * job.settings.anneal.pilot_steps, len(pilot.work)
    count = int(np.clip(FINAL_ROWS // len(piloted.risk), 1, MOST_FINAL_PATHS))
    plans = [pilot.langevin_plan(steps, 24, 0.6, 0.2, chain) for chain in range(designs)]
    plans = [plan for plan in plans for _ in range(count)]
    risk, geometry = piloted.risk, piloted.geometry
    prior = priors.Prior(geometry.prior.mean, geometry.prior.scale.repeat_interleave(count, 0))
    potential = within_memory(
        [risk], lambda: NetworkPotential(risk, prior, piloted.lam, geometry.bases, fast=True)
    )
    numbers = [*range(-count, 0)] * designs
    paths = certified_langevin_paths(potential, plans, job.settings.seed, numbers)
    due = np.zeros((paths.steps + 1, len(plans)), bool)
    for column, plan in enumerate(plans):
        due[plan.checkpoints, column] = True
    looks, due_on_device = [], torch.from_numpy(due).to(risk.y.device)
    while not paths.done:
        within_memory([risk], paths.advance)
        if due[paths.step].any():
            logits = within_memory([risk], lambda: potential.energy(paths.phase.position).outputs)
            counted = paths.complexity.where(due_on_device[paths.step] & paths.finite, torch.nan)
            looks.append(torch.stack([error_rate(risk, logits), counted]))
    return np.asarray(_scores_of(potential, looks, 3).reshape(designs, count).mean(1))


def _scores(job: SearchJob, trial: _Trial) -> list[float]:
    potential, anneal = _potential(job, trial.designs), job.settings.anneal
    settings = PilotSettings(**{**anneal.as_json(), "pilot_steps": trial.pilot_steps})
    arguments = potential, job.settings.seed, settings, len(trial.designs)
    pilot, looks = within_memory([potential.risk], lambda: Pilot(*arguments)), []
    while not pilot.done:
        within_memory([potential.risk], pilot.advance)
        if pilot.beta >= 0.5 and not trial.final:
            errors = error_rate(potential.risk, pilot.state.outputs)
            looks.append(torch.stack([errors, pilot.complexity]))
    if trial.final:
        return list(_final_scores(job, potential, pilot).tolist())
    return list(_scores_of(potential, looks, 5).tolist())


def _scores_in_worker(job: SearchJob, trial: _Trial) -> list[float]:
    with repeatable_arithmetic():
        return _scores(job, trial)


def _each_trial(job: SearchJob, trials: Sequence[_Trial], rows: int) -> Iterator[list[float]]:
    """In order, and the same on any number of cores."""
    anneal = job.settings.anneal
    gradients = len(job.settings.designs) * anneal.pilot_steps * anneal.leapfrog_steps
    little = (rows + OVERHEAD_ROWS) * gradients < WORTH_WORKERS
    if job.threads == 1 or job.device != "cpu" or job.settings.designs[0].model.factory or little:
        return (_scores(job, trial) for trial in trials)
    workers = Parallel(min(job.threads, MOST_WORKERS), return_as="generator", batch_size=1)
    return iter(workers(delayed(_scores_in_worker)(job, trial) for trial in trials))


def _trials(designs: list[Design], among: Sequence[int], steps: int, final: bool) -> list[_Trial]:
    batches = ([among[k] for k in batch] for batch in batches_of([designs[k] for k in among]))
    return [_Trial(places, [designs[k] for k in places], steps, final) for places in batches]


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
    done: list[list[float]] = saved.meta["scores"] if (saved := checkpoint.restore()) else []
    trials: list[_Trial] = []
    tried: list[dict[str, Any]] = [
        {"hidden": d.model.hidden, "variance": d.variance, "p_min": d.path_p_min} for d in designs
    ]

    def snapshot() -> Saved:
        return {}, {"scores": done}

    def ranked(among: Sequence[int], steps: int, *, final: bool) -> list[int]:
        """After one more round, of which a checkpoint may hold a part."""
        trials.extend(_trials(designs, sorted(among), steps, final))
        coming = _each_trial(job, trials[len(done) :], data.meta["n"])
        left = range(len(done), len(trials))
        run_steps(job, checkpoint, snapshot, left, lambda: done.append(next(coming)))
        for trial, scores in zip(trials, done, strict=False):
            for place_among_all, score in zip(trial.places, scores, strict=True):
                tried[place_among_all]["final_score" if trial.final else "score"] = score
        return sorted(among, key=lambda k: tried[k]["final_score" if final else "score"])

    two_rounds, steps = len(designs) > FINALISTS, job.settings.anneal.pilot_steps
    steps = first_round(steps) if two_rounds else steps
    order = ranked(range(len(designs)), steps, final=False)
    if two_rounds:
        order = ranked(order[:FINALISTS], steps, final=True)
    write_prior(job, designs[order[0]], data, search=tried)
    checkpoint.clear()
