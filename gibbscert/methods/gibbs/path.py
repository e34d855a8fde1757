"""Walk one path that bounds the free energy F, and write its work to
gibbs/paths/{forward,backward}_<k>.h5."""

import math

import numpy as np
import torch

from gibbscert.base import hdf5
from gibbscert.base.errors import StaleInputError
from gibbscert.jobs.devices import on_device
from gibbscert.jobs.job import Job
from gibbscert.methods.gibbs.spec import WorkPath
from gibbscert.methods.shared.problem import Problem
from gibbscert.sampling.plan import LangevinPlan, plan_fields
from gibbscert.sampling.work import WorkPaths

PathJob = Job[WorkPath.Inputs, WorkPath.Settings]


def _draw(job: PathJob, problem: Problem) -> np.ndarray | None:
    """Return where backward path k starts: the last draw of chain k. A forward path has none."""
    if not job.inputs.chains:
        return None
    [file] = job.inputs.chains
    latent = "last_latent" if problem.prior.structure else "last_weights"
    chains = hdf5.read(file, "chains", only=[latent])
    if any(problem.digests[name] != value for name, value in chains.meta["inputs"].items()):
        raise StaleInputError.of(file, "data file or prior")
    return np.asarray(chains[latent][job.settings.path])


@on_device
def run(job: PathJob) -> None:
    """Walk one Langevin path, and write its trace and its total work. A forward path goes from the
    prior to β = 1, and its work bounds the free energy from above. A backward path starts at a
    chain's last draw, and bounds it from below."""
    problem, settings = Problem(job), job.settings
    pilot = problem.read(job.inputs.pilot, "pilot")
    plan = LangevinPlan(**plan_fields(pilot.group("plan")))
    draw = _draw(job, problem)
    checkpoint = problem.checkpoint(hdf5.content_digest({} if draw is None else {"start": draw}))
    saved = problem.restore(checkpoint)
    potential = problem.potential(problem.risk(), settings.lam, pilot, fast=True)
    start = None if draw is None else potential.geometry.position(torch.tensor(draw[None]))
    paths = WorkPaths(potential, plan, settings.seed, [settings.path], start)
    if saved:
        paths.restore(saved.arrays, saved.meta)

    def advance() -> None:
        kick = problem.fitting(paths.advance)
        checkpoint.record({"trace/kick": kick.complexity[0], "trace/potential": kick.potential[0]})

    problem.run_steps(checkpoint, paths.snapshot, range(paths.step, paths.steps), advance)
    work = float(problem.fitting(paths.work))
    arrays = {
        **checkpoint.records(),
        "trace/beta": paths.plan.betas[1:],
        "weights": potential.geometry.weights(paths.at_one)[0].cpu().numpy(),
    }
    meta = {
        "path": settings.path,
        "direction": settings.direction,
        "work": work if math.isfinite(work) else None,
        "overheated": draw is None and (not math.isfinite(work) or bool(paths.overheated)),
        "gradients": paths.steps,
    }
    problem.write("work", arrays, meta)
    checkpoint.clear()
