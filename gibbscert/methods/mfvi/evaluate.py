"""evaluation.h5: the losses of independent draws from a mean-field posterior."""

import torch

from gibbscert.base.streams import Streams
from gibbscert.methods.mfvi.spec import Evaluate
from gibbscert.models.scores import mean_losses
from gibbscert.runtime.devices import on_device, within_memory
from gibbscert.runtime.job import Job
from gibbscert.runtime.stepping import run_steps
from gibbscert.stages.problem import Problem

BATCH = 4


@on_device
def run(job: Job[Evaluate.Inputs, Evaluate.Settings]) -> None:
    problem = Problem(job)
    posterior = problem.read(job.inputs.posterior, "posterior")
    streams, draws = Streams(job.settings.seed, "mfvi evaluation"), job.settings.draws
    risks, checkpoint = problem.risks(), problem.checkpoint()
    done = saved.meta["batches"] if (saved := checkpoint.restore()) else 0

    def advance() -> None:
        nonlocal done
        noise = streams.generator(done).standard_normal((BATCH, problem.layout.size))
        weights = torch.from_numpy(posterior["mean"] + posterior["scale"] * noise)
        weights = weights.to(problem.prior.mean)
        for part, risk in risks.items():
            logits = within_memory([risk], lambda: risk.logits(weights))  # noqa: B023
            losses = mean_losses(logits, risk.y, risk.loss)
            checkpoint.record(
                {f"{part}/{name}": loss.cpu().numpy() for name, loss in losses.items()}
            )
        done += 1

    steps = range(done, -(-draws // BATCH))
    run_steps(job, checkpoint, lambda: ({}, {"batches": done}), steps, advance)
    arrays = {name: losses.ravel()[:draws] for name, losses in checkpoint.records().items()}
    meta = {
        key: value for key, value in posterior.meta.items() if key in ("kl", "lambda", "choice")
    }
    problem.write("evaluation", arrays, {**meta, "training": posterior.meta["provenance"]})
    checkpoint.clear()
