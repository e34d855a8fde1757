"""mfvi/posterior.h5: the mean-field posterior."""

from typing import Any

from gibbscert.models.devices import repeatable_arithmetic
from gibbscert.stages.job import Job
from gibbscert.stages.mfvi_fit import Fit
from gibbscert.stages.problem import Problem
from gibbscert.stages.stepping import run_steps
from gibbscert.streams import Streams
from gibbscert.variational.mean_field import LambdaBound


@repeatable_arithmetic()
def run(job: Job) -> None:
    problem, mfvi = Problem(job), job.settings["mfvi"]
    n = len(problem.rows["train"][1])
    objective = LambdaBound(n, job.settings["lambda"], mfvi["lambda_rate"])
    fit = Fit(problem, objective, mfvi["epochs"], Streams(job.settings["seed"], "mfvi"))
    checkpoint = problem.checkpoint()
    if saved := checkpoint.restore():
        fit.restore(saved)
        objective.lam = saved.meta["lambda"]

    def snapshot() -> tuple[dict[str, Any], dict[str, Any]]:
        return fit.state(), {"step": fit.step, "lambda": objective.lam}

    run_steps(job, checkpoint, snapshot, range(fit.step, fit.steps), fit.advance)
    fit.write({"lambda": objective.lam})
    checkpoint.clear()
