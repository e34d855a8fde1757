"""annealed/pilot.h5: the plan that every path follows. It holds no position of the pilot."""

from dataclasses import asdict

import numpy as np

from gibbscert.methods.annealed import spec
from gibbscert.methods.annealed.keys import Planning
from gibbscert.methods.annealed.shares import shares_of
from gibbscert.runtime.devices import on_device, within_memory
from gibbscert.runtime.job import Job
from gibbscert.runtime.stepping import run_steps
from gibbscert.sampling.pilot import Pilot, PilotSettings
from gibbscert.sampling.plan import Schedule
from gibbscert.sampling.resumable import Saved
from gibbscert.sampling.schedule import thermodynamic_length
from gibbscert.stages.problem import Problem, bases_of
from gibbscert.stages.promise import outlook
from gibbscert.stages.spec import OnNetwork

FIRST_LOOK = 0.4  # the β from which the pilot scores its network; checkpoints start at ½


def _plan(pilot: Pilot, anneal: Planning) -> Schedule:
    steps, checkpoints = anneal.steps, anneal.checkpoints
    if anneal.sampler == "hmc":
        return pilot.plan(steps, checkpoints)
    return pilot.langevin_plan(steps, checkpoints, anneal.step_scale, anneal.friction)


@on_device
def run(job: Job[OnNetwork, spec.Pilot.Settings]) -> None:
    problem, anneal = Problem(job), job.settings.anneal
    settings, checkpoint = PilotSettings.among(anneal.as_json()), problem.checkpoint()
    saved = checkpoint.restore()
    potential = problem.path_potential(
        job.settings, saved, rough_force=anneal.sampler == "langevin"
    )
    risk = potential.risk
    pilot = within_memory([risk], lambda: Pilot(potential, job.settings.seed, settings))
    if saved:
        pilot.restore(saved.arrays, saved.meta)

    def snapshot() -> Saved:
        arrays, numbers = pilot.snapshot()
        return {**arrays, **bases_of(potential)}, numbers

    def advance() -> None:
        within_memory([risk], pilot.advance)
        if pilot.beta >= FIRST_LOOK:
            complexity = float(pilot.complexity)
            look = outlook(potential, pilot.state.position, complexity)._asdict()
            checkpoint.record({"beta": pilot.beta, "complexity": complexity, **look})

    run_steps(job, checkpoint, snapshot, range(pilot.step, settings.pilot_steps), advance)
    plan = _plan(pilot, anneal)
    arrays = {f"plan/{key}": value for key, value in asdict(plan).items()}
    arrays["shares"] = shares_of(plan.betas[plan.checkpoints], checkpoint.records())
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
