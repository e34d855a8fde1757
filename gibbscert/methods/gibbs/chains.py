"""Run the chains at one β, and write chains/beta_<β>.h5.

The file has scalars for each draw, and running moments. At β = 1 it also has each chain's last
network.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from gibbscert.base import hdf5
from gibbscert.base.memory import require_memory
from gibbscert.jobs.devices import on_device
from gibbscert.jobs.job import Job
from gibbscert.methods.gibbs import spec
from gibbscert.methods.shared.problem import Problem, bases_of
from gibbscert.methods.shared.spec import OnNetwork
from gibbscert.nn.compute.backends.autograd import Risk
from gibbscert.nn.scores import calibration_error, mean_losses
from gibbscert.sampling.chains import ChainSettings, HmcChains
from gibbscert.sampling.potential import Saved

MOST_PREDICTED_ROWS = 10000  # whose predictions have running moments
BYTES_PER_WEIGHT = 150  # of one chain


class _Moments:
    """This keeps Welford's running mean and sum of squared deviations, for each chain."""

    def __init__(self, saved: Mapping[str, np.ndarray], device: torch.device) -> None:
        self.tensors = {name: torch.tensor(array, device=device) for name, array in saved.items()}

    def add(self, name: str, values: Tensor, count: int) -> None:
        """Update the moments called `name` with each chain's `count`-th draw, counting from 1."""
        values = values.flatten(1).double()
        if count == 1:
            self.tensors |= {f"{name}_mean": values, f"{name}_m2": torch.zeros_like(values)}
        mean, before = self.tensors[f"{name}_mean"], values - self.tensors[f"{name}_mean"]
        mean.add_(before, alpha=1 / count)
        self.tensors[f"{name}_m2"].addcmul_(before, values - mean)

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"moments/{name}": tensor.cpu().numpy() for name, tensor in self.tensors.items()}


def _scores(
    risks: Mapping[str, Risk], weights: Tensor, train_logits: Tensor
) -> tuple[dict[str, Tensor], Tensor]:
    """Return the losses on each part with the calibration error, and the predictions.

    The last two are on the test rows if there are any, and else on the training rows.
    """
    scores: dict[str, Tensor] = {}
    for part, risk in risks.items():
        logits = train_logits if part == "train" else risk.logits(weights)
        scores |= {f"{part}_{k}": v for k, v in mean_losses(logits, risk.y, risk.loss).items()}
    probabilities = logits.softmax(-2)
    scores["ece"] = calibration_error(probabilities, risk.y)
    return scores, probabilities[..., :MOST_PREDICTED_ROWS]


@on_device
def run(job: Job[OnNetwork, spec.Chains.Settings]) -> None:
    """Warm up a batch of HMC chains at one β, and draw from them. Write each draw's losses and
    sampler statistics, and the running moments of weights and predictions, to chains/beta_<β>.h5. A
    job that was interrupted, or is asked for more draws, goes on from its saved state."""
    problem, settings = Problem(job), job.settings
    hmc, draws = settings.hmc, settings.draws
    needed = hmc.chains * BYTES_PER_WEIGHT * problem.layout.size
    require_memory(needed, f"A batch of {hmc.chains} chains", "Lower hmc.chains.")
    checkpoint, fitting = problem.checkpoint(but="draws"), problem.fitting
    saved = problem.restore(checkpoint)
    if saved and saved.meta["drawn"] > draws:
        checkpoint.clear()
        saved = problem.restore(checkpoint)
    risks, fast = problem.risks(), hmc.sampler == "split" and settings.beta > 0
    potential = problem.potential(risks["train"], settings.lam, saved, fast=fast)
    tuning = ChainSettings(**hmc.model_dump(exclude={"keep_every"}))
    chains = fitting(lambda: HmcChains(potential, settings.seed, settings.beta, tuning))
    moments = _Moments(saved.group("moments") if saved else {}, problem.device)
    if saved:
        fitting(lambda: chains.restore(saved.arrays, saved.meta))

    def snapshot() -> Saved:
        arrays, numbers = chains.snapshot()
        return {**arrays, **moments.arrays(), **bases_of(potential)}, numbers

    def advance() -> None:
        """Take one step of the warm-up, or else make one draw and record it."""
        if not chains.ready:
            fitting(chains.prepare)
            return
        info = fitting(chains.draw)
        weights = potential.geometry.weights(chains.state.position)
        scores, predictions = fitting(lambda: _scores(risks, weights, chains.state.outputs))
        scores["potential"] = scores["train_cross_entropy"] * (len(risks["train"]) * potential.lam)
        squares = chains.state.position.square().sum(1) + chains.state.momentum.square().sum(1)
        energy = settings.beta * scores["potential"] + squares / 2
        series = {**scores, **info._asdict(), "energy": energy}
        checkpoint.record({f"draws/{name}": tensor for name, tensor in series.items()})
        if hmc.keep_every and chains.drawn % hmc.keep_every == 0:
            checkpoint.record({"weights": weights})
        moments.add("weights", weights, chains.drawn)
        moments.add("predictions", predictions, chains.drawn)

    steps = range(chains.prepared + chains.drawn, chains.preparations + draws)
    problem.run_steps(checkpoint, snapshot, steps, advance)
    meta = {
        **problem.description,
        "beta": settings.beta,
        "step_size": chains.frozen_step_size if settings.beta else None,
        "gradients": chains.gradients,
        "provenance": job.provenance(problem.device_name),
    }
    with hdf5.creating(job.output, "chains", meta) as file:
        hdf5.store(file, moments.arrays())
        if settings.beta == 1:
            last = potential.geometry.weights(chains.state.position)
            hdf5.store(file, {"last_weights": last.cpu().numpy()})
            if problem.prior.structure:
                latent = potential.geometry.latent(chains.state.position)
                hdf5.store(file, {"last_latent": latent.cpu().numpy()})
        checkpoint.copy_records(file)
