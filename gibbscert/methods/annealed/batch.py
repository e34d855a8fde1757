"""Walk `anneal.batch` paths together, and write annealed/batches/batch_<j>.h5."""

from gibbscert.jobs.devices import on_device
from gibbscert.jobs.job import Job
from gibbscert.methods.annealed.spec import Batch
from gibbscert.methods.annealed.walk import Walk
from gibbscert.methods.shared.problem import Problem


@on_device
def run(job: Job[Batch.Inputs, Batch.Settings]) -> None:
    """Walk several annealed paths at once along the pilot's plan, and write their traces and
    checkpoints to one file, from which each path's own file is copied."""
    problem = Problem(job)
    pilot = problem.read(job.inputs.pilot, "pilot")
    walk = Walk(problem, job.settings, pilot, job.settings.paths)
    paths = {str(path.meta["path"]): path for path in walk.contents()}
    arrays = {f"{k}/{name}": array for k in paths for name, array in paths[k].arrays.items()}
    problem.write("batch", arrays, {"paths": {k: path.meta for k, path in paths.items()}})
    walk.checkpoint.clear()
