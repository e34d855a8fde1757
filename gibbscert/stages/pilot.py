"""annealed/pilot.h5: the plan that every path follows. It holds no position of the pilot."""

from dataclasses import asdict

import numpy as np

from gibbscert.models.devices import repeatable_arithmetic, within_memory
from gibbscert.sampling.pilot import Pilot, PilotSettings
from gibbscert.sampling.resumable import Saved
from gibbscert.sampling.schedule import thermodynamic_length
from gibbscert.stages.job import Job
from gibbscert.stages.problem import Problem, bases_of
from gibbscert.stages.stepping import run_steps


@repeatable_arithmetic()
def run(job: Job) -> None:
    problem, anneal = Problem(job), dict(job.settings["anneal"])
    steps, checkpoints = anneal.pop("steps"), anneal.pop("checkpoints")
    settings, checkpoint = PilotSettings(**anneal), problem.checkpoint()
    risk, saved = problem.risks()["train"], checkpoint.restore()
    potential = problem.potential(risk, saved)
    pilot = within_memory([risk], lambda: Pilot(potential, job.settings["seed"], settings))
    if saved:
        pilot.restore(saved.arrays, saved.meta)

    def snapshot() -> Saved:
        arrays, numbers = pilot.snapshot()
        return {**arrays, **bases_of(potential)}, numbers

    remaining = range(pilot.step, settings.pilot_steps)
    run_steps(job, checkpoint, snapshot, remaining, lambda: within_memory([risk], pilot.advance))
    arrays = {f"plan/{key}": value for key, value in asdict(pilot.plan(steps, checkpoints)).items()}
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
