"""Fit one mean-field posterior on an experiment's rows, a minibatch at a time.

It is Gaussian in the prior's latent vector, where its KL is taken too.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.base.streams import Streams
from gibbscert.methods.mfvi.keys import Fitting
from gibbscert.methods.shared.problem import Problem
from gibbscert.nn.compute.energies import minibatch_total
from gibbscert.sampling.mean_field import MeanFieldTrainer, Objective, Optimiser, gaussian_kl
from gibbscert.sampling.noise import Noise


def batches_of(problem: Problem, mfvi: Fitting) -> int:
    """Return the number of minibatches in one epoch."""
    return int(-(-len(problem.rows["train"][1]) // mfvi.batch_size))


class MeanFieldFit(MeanFieldTrainer):
    """The training of one mean-field posterior on shuffled minibatches, which can be saved and
    resumed."""

    def __init__(
        self, problem: Problem, mfvi: Fitting, objective: Objective, epochs: int, streams: Streams
    ) -> None:
        """Start at the prior, with an optimiser whose schedule spans `epochs` passes over the
        rows."""
        assert mfvi.learning_rate is not None  # the config gives each optimiser its own
        self.problem, self.streams, self.batches = problem, streams, batches_of(problem, mfvi)
        self.steps = self.batches * epochs
        optimiser = Optimiser(mfvi.optimizer, mfvi.learning_rate, mfvi.momentum, self.steps)
        super().__init__(problem.prior.gaussian, objective, optimiser)
        x, y = problem.rows["train"]
        self._total_on = minibatch_total(problem.layout, problem.loss, x, y, problem.classes)
        self._orders: dict[int, tuple[Tensor, ...]] = {}
        self._batch = problem.rows["train"][1].clone()  # a graph reads its rows from here

    def _rows(self) -> Tensor:
        """Return the indices of this step's minibatch. Each epoch's order follows from the seed, so
        a resumed job sees the same batches."""
        epoch, batch = divmod(self.step, self.batches)
        if epoch not in self._orders:
            n = len(self.problem.rows["train"][1])
            order = torch.from_numpy(self.streams.generator("order", epoch).permutation(n))
            self._orders = {epoch: order.to(self.problem.device).tensor_split(self.batches)}
        return self._orders[epoch][batch]

    def _on_rows(self, rows: Tensor, latent: Tensor) -> tuple[Tensor, Tensor]:
        problem = self.problem
        total, gradient = self._total_on(rows, problem.prior.weights(latent[None]))
        gradient = problem.prior.pull_back(gradient, latent[None])
        return total[0] / len(rows), gradient[0] / len(rows)

    def advance(self) -> None:
        rows = self._rows()
        rows = self._batch[: len(rows)].copy_(rows)
        self.update(Noise(self.streams), partial(self._on_rows, rows), key=len(rows))

    @property
    def kl(self) -> float:
        """Return KL(G‖P), computed in float64."""
        return float(gaussian_kl(*(t.double() for t in (self.mean, self.scale, *self.prior))))

    def restore(self, saved: hdf5.Artifact) -> None:
        self.resume({k: torch.tensor(v) for k, v in saved.arrays.items()}, saved.meta["step"])

    def write(self, meta: Mapping[str, Any]) -> None:
        if not abs(self.kl) < torch.inf:
            raise GibbscertError("Mean-field training diverged. Lower mfvi.learning_rate.")
        arrays = {"mean": self.mean.cpu().numpy(), "scale": self.scale.cpu().numpy()}
        self.problem.write("posterior", arrays, {"kl": max(0.0, self.kl), **meta})
