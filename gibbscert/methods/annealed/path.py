"""Walk one path, and write its trace and its checkpoints' networks to paths/path_<k>.h5."""

from gibbscert.jobs.devices import on_device
from gibbscert.jobs.job import Job
from gibbscert.methods.annealed.spec import CertifiedPath
from gibbscert.methods.annealed.walk import Walk
from gibbscert.methods.shared.problem import Problem


@on_device
def run(job: Job[CertifiedPath.Inputs, CertifiedPath.Settings]) -> None:
    """Move one network from a draw of the prior towards the posterior, along the pilot's plan.
    Write each step's trace, and the weights and losses at each checkpoint."""
    problem = Problem(job)
    pilot = problem.read(job.inputs.pilot, "pilot")
    walk = Walk(problem, job.settings, pilot, [job.settings.path])
    [path] = walk.contents()
    problem.write("path", path.arrays, path.meta)
    walk.checkpoint.clear()
