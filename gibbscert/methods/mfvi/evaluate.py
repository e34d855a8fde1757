"""Write evaluation.h5, with the losses of independent draws from a mean-field posterior."""

from functools import partial

import torch

from gibbscert.base.streams import Streams
from gibbscert.jobs.devices import on_device
from gibbscert.jobs.job import Job
from gibbscert.methods.mfvi.spec import Evaluate
from gibbscert.methods.shared.problem import Problem
from gibbscert.nn.scores import mean_losses
from gibbscert.sampling.noise import Noise

BATCH = 4


@on_device
def run(job: Job[Evaluate.Inputs, Evaluate.Settings]) -> None:
    """Draw independent networks from a fitted mean-field posterior, and write each one's losses on
    the training and test rows to evaluation.h5."""
    problem = Problem(job)
    posterior = problem.read(job.inputs.posterior, "posterior")
    noise, draws = Noise(Streams(job.settings.seed, "mfvi evaluation")), job.settings.draws
    checkpoint = problem.checkpoint()
    done = saved.meta["batches"] if (saved := problem.restore(checkpoint)) else 0
    risks = problem.risks()
    mean, scale = (
        torch.tensor(posterior[k]).to(problem.device).double() for k in ("mean", "scale")
    )

    def advance() -> None:
        """Draw the next batch of networks, and record their losses."""
        nonlocal done
        latent = (mean + scale * noise.child(done).normal((BATCH, len(mean)), mean)).float()
        weights = problem.prior.weights(latent)
        for part, risk in risks.items():
            logits = problem.fitting(partial(risk.logits, weights))
            losses = mean_losses(logits, risk.y, risk.loss)
            checkpoint.record({f"{part}/{name}": loss for name, loss in losses.items()})
        done += 1

    steps = range(done, -(-draws // BATCH))
    problem.run_steps(checkpoint, lambda: ({}, {"batches": done}), steps, advance)
    arrays = {name: losses.ravel()[:draws] for name, losses in checkpoint.records().items()}
    meta = {
        key: value for key, value in posterior.meta.items() if key in ("kl", "lambda", "choice")
    }
    problem.write("evaluation", arrays, {**meta, "training": posterior.meta["provenance"]})
    checkpoint.clear()
