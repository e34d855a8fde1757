"""mfvi/posterior.h5: the mean-field posterior."""

from functools import lru_cache

import torch
from torch import Tensor

from gibbscert.errors import GibbscertError
from gibbscert.models.devices import repeatable_arithmetic
from gibbscert.models.risk import Risk
from gibbscert.stages.job import Job
from gibbscert.stages.problem import Problem
from gibbscert.stages.stepping import run_steps
from gibbscert.streams import Streams
from gibbscert.variational.mean_field import LambdaBound, MeanField, Optimiser, gaussian_kl


@repeatable_arithmetic()
def run(job: Job) -> None:
    problem, mfvi = Problem(job), job.settings["mfvi"]
    (x, y), prior = problem.rows["train"], problem.prior
    streams, batches = Streams(job.settings["seed"], "mfvi"), -(-len(y) // mfvi["batch_size"])
    steps = batches * mfvi["epochs"]
    objective = LambdaBound(len(y), job.settings["lambda"], mfvi["lambda_rate"])
    optimiser = Optimiser(mfvi["optimizer"], mfvi["learning_rate"], mfvi["momentum"], steps)
    fit = MeanField((prior.mean, prior.scale), objective, optimiser)
    checkpoint = problem.checkpoint()
    if saved := checkpoint.restore():
        fit.parameters = torch.tensor(saved["parameters"], device=problem.device)
        fit.memory = torch.tensor(saved["memory"], device=problem.device)
        fit.step, objective.lam = saved.meta["step"], saved.meta["lambda"]

    def snapshot() -> tuple[dict[str, object], dict[str, float]]:
        arrays: dict[str, object] = {"parameters": fit.parameters.cpu(), "memory": fit.memory.cpu()}
        return arrays, {"step": fit.step, "lambda": objective.lam}

    @lru_cache(maxsize=1)
    def batches_of(epoch: int) -> tuple[Tensor, ...]:
        order = torch.from_numpy(streams.generator("order", epoch).permutation(len(y)))
        return order.to(problem.device).tensor_split(batches)

    def risk_gradient(weights: Tensor) -> tuple[Tensor, Tensor]:
        rows = batches_of(fit.step // batches)[fit.step % batches]
        risk = Risk(problem.layout, problem.loss, x[rows], y[rows], problem.classes, len(rows))
        total, gradient = risk.total(weights[None])
        return total[0] / len(rows), gradient[0] / len(rows)

    def advance() -> None:
        fit.update(streams.generator("step", fit.step), risk_gradient)

    run_steps(job, checkpoint, snapshot, range(fit.step, steps), advance)
    kl = gaussian_kl(*(t.double() for t in (fit.mean, fit.scale, prior.mean, prior.scale)))
    if not kl.isfinite():
        raise GibbscertError("Mean-field training diverged. Lower mfvi.learning_rate.")
    arrays = {"mean": fit.mean.cpu().numpy(), "scale": fit.scale.cpu().numpy()}
    problem.write("posterior", arrays, {"kl": max(0.0, float(kl)), "lambda": objective.lam})
    checkpoint.clear()
