"""Score a batch of designs (architectures with priors) by short anneals, which certify nothing.

Designs that differ in the prior's variance alone are chains of one batch.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gibbscert.base import hdf5
from gibbscert.config.designs import Design
from gibbscert.jobs.devices import choose_device, place, placed_prior
from gibbscert.jobs.fitting import within_memory
from gibbscert.jobs.job import Job
from gibbscert.methods.shared.learnt_mean import learnt_for
from gibbscert.methods.shared.prior import make_prior
from gibbscert.methods.shared.rough_bound import effective_rows, error_rate, rough_bound
from gibbscert.methods.shared.spec import PriorStage
from gibbscert.nn import prior as priors
from gibbscert.nn.compute.energies import make_risk
from gibbscert.nn.compute.potential import NetworkPotential
from gibbscert.nn.cross_entropy import loss_for
from gibbscert.nn.features.scaling import network_inputs
from gibbscert.nn.usermodules.remembered import with_frozen_layers_cached
from gibbscert.sampling.langevin_path import certified_langevin_paths
from gibbscert.sampling.pilot import PilotRun, PilotSettings

SearchJob = Job[PriorStage.Inputs, PriorStage.SearchSettings]
FINAL_ROWS, MOST_FINAL_PATHS = 6000, 8  # on few rows C is noisy, and several paths cost little
SMALL = 300  # weights, up to which a row costs the same
WORST = 2.0  # the score of an anneal that reached no network
NOISE_NATS, NOISE_SHARE = 3.0, 0.1  # by which a short anneal may misjudge C; the share is of C


class Trial(NamedTuple):
    places: list[int]  # of its designs among all
    designs: list[Design]  # one batch
    pilot_steps: int
    path_steps: int  # of the Langevin paths that follow the pilot; 0 for none


class Score(NamedTuple):
    value: float  # a rough certificate
    complexity: float
    noise: float  # of the value


def _potential(job: SearchJob, designs: Sequence[Design]) -> NetworkPotential:
    """Return one potential for the batch, in which chain k has the prior of design k."""
    data, settings = hdf5.read(job.inputs.rows, "data", skip=["test"]), job.settings
    x, y = (part.to(choose_device(job.device)) for part in network_inputs(data, "train"))
    layout, first, _, held, _ = make_prior(job, designs[0], data, learnt_for(job, data))
    scales = torch.stack([priors.layer_scales(layout, design.variance) for design in designs])
    prior = placed_prior(replace(first, scale=scales), x.device)
    place(layout, x)
    layout, x = with_frozen_layers_cached(layout, held.get("frozen", ()), x)
    loss = loss_for(settings.loss.as_json(), len(data.meta["classes"]))
    loss, lam = loss.for_paths(designs[0].path_p_min, settings.lam)
    risk = make_risk(layout, loss, x, y, len(data.meta["classes"]), balance=settings.balance)
    return within_memory([risk], lambda: NetworkPotential(risk, prior, lam, fast=True))


def _scores_of(potential: NetworkPotential, looks: Sequence[Tensor], best: int) -> np.ndarray:
    """Return each chain's mean over its `best` looks, as [chains, fields of Score].

    A look is an error and a complexity by chain, and counts only if that is finite.
    """
    errors, complexities = torch.stack(list(looks), 1).cpu().numpy()
    rows, sizes = effective_rows(potential.risk), np.nan_to_num(complexities, posinf=0).clip(0)
    values = rough_bound(errors, sizes, rows)
    noise = rough_bound(errors, (1 + NOISE_SHARE) * sizes + NOISE_NATS, rows) - values
    fields = np.where(np.isfinite(complexities), [values, sizes, noise], np.nan)
    lowest = np.take_along_axis(fields, fields[0].argsort(0)[None, :best], 1)
    means = np.ma.masked_invalid(lowest).mean(1).T
    return np.where(np.ma.getmaskarray(means), [WORST, 0, 0], means.data)


def _path_scores(
    job: SearchJob, piloted: NetworkPotential, pilot: PilotRun, steps: int
) -> np.ndarray:
    """Return the designs' scores from Langevin paths that follow the pilot.

    These paths have negative numbers, so they share no random number with a certified one.
    """
    designs = len(pilot.work)
    cost = len(piloted.risk) * (1 + piloted.risk.layout.size // SMALL)
    count = int(np.clip(FINAL_ROWS // cost, 1, MOST_FINAL_PATHS))
    plans = [pilot.langevin_plan(steps, 24, 0.6, 0.2, chain) for chain in range(designs)]
    plans = [plan for plan in plans for _ in range(count)]
    risk, geometry = piloted.risk, piloted.geometry
    prior = replace(piloted.prior, scale=piloted.prior.scale.repeat_interleave(count, 0))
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
    return np.asarray(_scores_of(potential, looks, 5).reshape(designs, count, -1).mean(1))


def scores(job: SearchJob, trial: Trial) -> list[Score]:
    """Return a rough bound for each of a trial's designs, from a short anneal or from the Langevin
    paths that follow it."""
    potential, anneal = _potential(job, trial.designs), job.settings.anneal
    settings = PilotSettings(**{**anneal.as_json(), "pilot_steps": trial.pilot_steps})
    arguments = potential, job.settings.seed, settings, len(trial.designs)
    pilot, looks = within_memory([potential.risk], lambda: PilotRun(*arguments)), []
    while not pilot.done:
        within_memory([potential.risk], pilot.advance)
        if pilot.beta >= 0.5 and not trial.path_steps:
            errors = error_rate(potential.risk, pilot.state.outputs)
            looks.append(torch.stack([errors, pilot.complexity]))
    if trial.path_steps:
        found = _path_scores(job, potential, pilot, trial.path_steps)
    else:
        found = _scores_of(potential, looks, 5)
    return [Score(*each) for each in found.tolist()]
