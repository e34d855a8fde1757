"""annealed/pilot.h5: the plan that every path follows. It holds no position of the pilot."""

from dataclasses import asdict

import numpy as np

from gibbscert.methods.annealed import spec
from gibbscert.methods.annealed.keys import Planning
from gibbscert.runtime.devices import on_device, within_memory
from gibbscert.runtime.job import Job
from gibbscert.runtime.stepping import run_steps
from gibbscert.sampling.pilot import Pilot, PilotSettings
from gibbscert.sampling.plan import Schedule
from gibbscert.sampling.resumable import Saved
from gibbscert.sampling.schedule import thermodynamic_length
from gibbscert.stages.problem import Problem, bases_of
from gibbscert.stages.spec import OnNetwork


def _plan(pilot: Pilot, anneal: Planning) -> Schedule:
    steps, checkpoints = anneal.steps, anneal.checkpoints
    if anneal.sampler == "hmc":
        return pilot.plan(steps, checkpoints)
    return pilot.langevin_plan(steps, checkpoints, anneal.step_scale, anneal.friction)


@on_device
def run(job: Job[OnNetwork, spec.Pilot.Settings]) -> None:
    problem, anneal = Problem(job), job.settings.anneal
    settings, checkpoint = PilotSettings.among(anneal.as_json()), problem.checkpoint()
    risk = problem.risk(rough_force=anneal.sampler == "langevin")
    saved = checkpoint.restore()
    potential = problem.potential(risk, job.settings.lam, saved)
    pilot = within_memory([risk], lambda: Pilot(potential, job.settings.seed, settings))
    if saved:
        pilot.restore(saved.arrays, saved.meta)

    def snapshot() -> Saved:
        arrays, numbers = pilot.snapshot()
        return {**arrays, **bases_of(potential)}, numbers

    remaining = range(pilot.step, settings.pilot_steps)
    run_steps(job, checkpoint, snapshot, remaining, lambda: within_memory([risk], pilot.advance))
    arrays = {f"plan/{key}": value for key, value in asdict(_plan(pilot, anneal)).items()}
    potentials = np.array(pilot.potentials)
    arrays |= {
        "trace/beta": pilot.betas,
        "trace/potential": potentials,
        "trace/length": thermodynamic_length(pilot.betas, potentials),
        **bases_of(potential),
    }
    problem.write(
        "pilot", arrays, {"gradients": 1 + settings.pilot_steps * settings.leapfrog_steps}
    )
    checkpoint.clear()
