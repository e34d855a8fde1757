"""annealed/pilot.h5: the plan that every path follows. It holds no position of the pilot."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from gibbscert.models.devices import repeatable_arithmetic, within_memory
from gibbscert.sampling.pilot import Pilot, PilotSettings
from gibbscert.sampling.plan import Schedule
from gibbscert.sampling.resumable import Saved
from gibbscert.sampling.schedule import thermodynamic_length
from gibbscert.stages.job import Job
from gibbscert.stages.problem import Problem, bases_of
from gibbscert.stages.stepping import run_steps


def _plan(pilot: Pilot, anneal: Mapping[str, Any]) -> Schedule:
    steps, checkpoints = anneal["steps"], anneal["checkpoints"]
    if anneal["sampler"] == "hmc":
        return pilot.plan(steps, checkpoints)
    return pilot.langevin_plan(steps, checkpoints, anneal["step_scale"], anneal["friction"])


@repeatable_arithmetic()
def run(job: Job) -> None:
    problem, anneal = Problem(job), job.settings["anneal"]
    settings, checkpoint = PilotSettings.among(anneal), problem.checkpoint()
    risk = problem.risk(rough_force=anneal["sampler"] == "langevin")
    saved = checkpoint.restore()
    potential = problem.potential(risk, saved)
    pilot = within_memory([risk], lambda: Pilot(potential, job.settings["seed"], settings))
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
