"""Train the mean-field posterior, and write mfvi/posterior.h5."""

from typing import Any

from gibbscert.base.streams import Streams
from gibbscert.jobs.devices import on_device
from gibbscert.jobs.job import Job
from gibbscert.jobs.progress import run_steps
from gibbscert.methods.mfvi.fit import MeanFieldFit
from gibbscert.methods.mfvi.spec import TrainMfvi
from gibbscert.methods.shared.problem import Problem
from gibbscert.methods.shared.spec import OnNetwork
from gibbscert.sampling.mean_field import LambdaBound


@on_device
def run(job: Job[OnNetwork, TrainMfvi.Settings]) -> None:
    """Fit a Gaussian posterior with independent coordinates, by minimising the PAC-Bayes λ bound on
    minibatches. Write its means, scales, KL and λ to mfvi/posterior.h5."""
    problem, mfvi = Problem(job), job.settings.mfvi
    n = len(problem.rows["train"][1])
    objective = LambdaBound(n, job.settings.lam, mfvi.lambda_rate)
    fit = MeanFieldFit(problem, mfvi, objective, mfvi.epochs, Streams(job.settings.seed, "mfvi"))
    checkpoint = problem.checkpoint()
    if saved := checkpoint.restore():
        fit.restore(saved)

    def snapshot() -> tuple[dict[str, Any], dict[str, Any]]:
        return fit.state(), {"step": fit.step}

    run_steps(job, checkpoint, snapshot, range(fit.step, fit.steps), fit.advance)
    fit.write({"lambda": fit.lam})
    checkpoint.clear()
