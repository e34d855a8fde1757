"""Plan the paths that bound the free energy, and write gibbs/pilot.h5."""

import math
from dataclasses import asdict

from gibbscert.jobs.devices import on_device
from gibbscert.jobs.job import Job
from gibbscert.methods.gibbs import spec
from gibbscert.methods.shared.piloting import finished_pilot
from gibbscert.methods.shared.problem import Problem, bases_of
from gibbscert.methods.shared.spec import OnNetwork
from gibbscert.sampling.pilot import PilotSettings


@on_device
def run(job: Job[OnNetwork, spec.GibbsPilot.Settings]) -> None:
    """Run a short self-tuning anneal on the Gibbs posterior's own potential, and write the βs and
    step sizes that the forward and backward paths will follow to gibbs/pilot.h5."""
    problem, own = Problem(job), job.settings.free_energy
    settings, checkpoint = PilotSettings.among(job.settings.pilot.as_json()), problem.checkpoint()
    pilot, potential = finished_pilot(
        problem,
        checkpoint,
        settings,
        lambda saved: problem.potential(problem.risk(), job.settings.lam, saved, fast=True),
    )
    turns = math.ceil(own.steps / settings.leapfrog_steps)
    plan = pilot.langevin_plan(turns, 1, own.step_scale, own.friction)
    arrays = {f"plan/{key}": value for key, value in asdict(plan).items()}
    gradients = 1 + settings.pilot_steps * settings.leapfrog_steps
    problem.write("pilot", {**arrays, **bases_of(potential)}, {"gradients": gradients})
    checkpoint.clear()
