"""Choose and train a network on the rows that are handed in, and on no others."""

from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gibbscert.base import hdf5
from gibbscert.base.streams import Streams
from gibbscert.config.designs import Design
from gibbscert.jobs.checkpoints import Checkpoint
from gibbscert.jobs.devices import choose_device, place
from gibbscert.jobs.job import Job
from gibbscert.jobs.progress import run_steps
from gibbscert.methods.shared.prior import make_prior, prior_content
from gibbscert.methods.shared.spec import Fit, OnRows
from gibbscert.nn.compute import training
from gibbscert.nn.compute.energies import balancing_weights
from gibbscert.nn.features.scaling import network_inputs
from gibbscert.nn.features.warps import Warps
from gibbscert.nn.layout import Layout
from gibbscert.nn.prior import Prior
from gibbscert.nn.usermodules.remembered import with_frozen_layers_cached

TrainJob = Job[OnRows, Fit.Settings]
FOLDS = 4
VALIDATED = 600  # rows; trials take further folds until they have scored as many
PREDICTED = 5000  # rows; the most whose cross-validated predictions are kept
TRIAL_SHARE = 3  # the last fit takes so many times a trial's steps
_OF_PRIORS = ("variance", "structure", "path_p_min")
WORST_LOSS = 5.0  # of a row in a trial, so that no outlier decides it


class _Candidate(NamedTuple):
    design: Design
    penalty: float


class _Trainer:
    """The fitting and cross-validation of candidate networks on one set of rows. A group's rows
    share a fold."""

    def __init__(self, job: TrainJob, data: hdf5.Artifact, streams: Streams) -> None:
        """Move the rows to the device, and assign each group of rows to a random fold."""
        self.job, self.data, self.streams = job, data, streams
        self.x, self.y = (t.to(choose_device(job.device)) for t in network_inputs(data, "train"))
        self.y = training.weighted_labels(self.y)
        self.asked = asked = job.settings.training
        self.steps = asked.steps or training.usual_steps(len(self.y))
        self._last: dict[str, tuple[Layout, Prior, Tensor]] = {}
        self.class_weights = None
        if job.settings.balance:
            self.class_weights = balancing_weights(self.y, len(data.meta["classes"]))
        groups, of_row = np.unique(data["train/of"], return_inverse=True)
        folds = streams.generator("folds").permutation(len(groups)) % FOLDS
        self.folds = torch.from_numpy(folds[of_row]).to(self.y.device)

    def _prepared(self, design: Design) -> tuple[Layout, Prior, Tensor]:
        """Return the design's layout, its prior, and the rows that the layout takes.

        Frozen layers are not cached for warped images, which differ at every step.
        """
        if (key := design.model_dump_json()) not in self._last:
            layout, prior, _, held, _ = make_prior(self.job, design, self.data)
            place(layout, self.x)
            asked = self.asked
            frozen = () if asked.shift or asked.warp or asked.flip else held.get("frozen", ())
            layout, x = with_frozen_layers_cached(layout, frozen, self.x)
            self._last = {key: (layout, prior, x)}
        return self._last[key]

    def fit(self, candidate: _Candidate, rows: Tensor | slice, steps: int) -> Tensor:
        """Return a candidate's weights after so many steps of training on `rows`."""
        design = candidate.design
        layout, prior, x = self._prepared(design)
        start, pretrained = prior.mean.to(self.x.device), design.mean == "pretrained"
        asked, small = self.asked, pretrained or design.model.conv
        rate = 0.001 if small else 0.03 if len(layout.shapes) <= 2 else 0.01
        recipe = training.Recipe(
            penalty=candidate.penalty,
            learning_rate=asked.learning_rate or rate,
            steps=steps,
            batch_size=asked.batch_size,
            centre=start if pretrained else 0.0,
            class_weights=self.class_weights,
            warps=Warps(asked.shift, asked.warp, asked.flip),
        )
        own = x[rows], self.y[rows]
        return training.trained(layout, start, own, recipe, self.streams.generator("order"))

    def _fold_fits(
        self, candidate: _Candidate, rows: int, steps: int
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield a fold's mask and the weights fitted without it, until the folds hold `rows`."""
        for fold in range(FOLDS):
            if (self.folds < fold).sum() >= rows:
                break
            left_out = self.folds == fold
            yield left_out, self.fit(candidate, ~left_out, steps)

    @torch.no_grad()
    def left_out_values(self, candidate: _Candidate) -> dict[str, np.ndarray]:
        """Return a regression's cross-validated predictions, and the places of their rows."""
        layout, _, inputs = self._prepared(candidate.design)
        values = torch.full(self.folds.shape, torch.nan, device=inputs.device)
        for left_out, weights in self._fold_fits(candidate, PREDICTED, self.steps):
            blocks = inputs[left_out].split(1000)
            values[left_out] = torch.cat([layout.logits(weights, x)[:, -1] for x in blocks])
        found = values.cpu().numpy()
        rows = np.flatnonzero(np.isfinite(found))
        rows = self.streams.generator("left out").permutation(rows)[:PREDICTED]
        return {"left_out/rows": rows, "left_out/values": found[rows]}

    @torch.no_grad()
    def score(self, candidate: _Candidate) -> float:
        """Return the candidate's cross-validated mean loss."""
        losses: list[Tensor] = []
        layout, _, inputs = self._prepared(candidate.design)
        steps = -(-self.steps // TRIAL_SHARE)
        for left_out, weights in self._fold_fits(candidate, VALIDATED, steps):
            for x, y in zip(
                inputs[left_out].split(1000), self.y[left_out].split(1000), strict=True
            ):
                own = training.row_losses(layout, weights, x, y).nan_to_num(WORST_LOSS)
                weight = 1 if self.class_weights is None else self.class_weights[y]
                losses.append(own.clamp_max(WORST_LOSS) * weight)
        return float(torch.cat(losses).mean())


def origin_of(job: TrainJob, data: hdf5.Artifact, inputs: Mapping[str, str]) -> dict[str, Any]:
    """Return the metadata that says which rows and settings a trained network came from."""
    return {
        "candidates": 1,  # no certified row took part in the choice
        "trained_on": len(data["train/y"]),
        "inputs": inputs,
        "settings": {"seed": job.settings.seed, "balance": job.settings.balance},
    }


def fitted(
    job: TrainJob,
    data: hdf5.Artifact,
    streams: Streams,
    checkpoints: Path,
    inputs: Mapping[str, str],
    *,
    with_left_out: bool = False,
) -> hdf5.Artifact:
    """Return the best candidate, trained on all the rows, as the mean of a prior.h5.

    `data` has `train/x`, `y` and `of`, which numbers the groups. `inputs` are the digests of the
    job's files. `with_left_out` adds a regression's cross-validated predictions.
    """
    trainer, settings = _Trainer(job, data, streams), job.settings
    pairs = product(settings.designs, settings.training.penalty)
    candidates = [_Candidate(*pair) for pair in pairs]
    fingerprint = job.fingerprint(inputs, job.device)
    checkpoint = Checkpoint(checkpoints, fingerprint, job.checkpoint_seconds)
    scores: list[float] = saved.meta["scores"] if (saved := checkpoint.restore()) else []

    def advance() -> None:
        scores.append(trainer.score(candidates[len(scores)]))

    trials = range(len(scores), len(candidates) if len(candidates) > 1 else 0)
    run_steps(job, checkpoint, lambda: ({}, {"scores": scores}), trials, advance)
    best = candidates[int(np.argmin(scores)) if scores else 0]
    weights = trainer.fit(best, slice(None), trainer.steps)

    content = prior_content(job, best.design, data)
    meta: dict[str, Any] = {
        **{key: value for key, value in content.meta.items() if key not in _OF_PRIORS},
        **origin_of(job, data, inputs),
        "penalty": best.penalty,
        "trials": [
            {"hidden": each.design.model.hidden, "penalty": each.penalty, "score": score}
            for each, score in zip(candidates, scores, strict=False)
        ],
    }
    arrays = {name: array for name, array in content.arrays.items() if name != "scale"}
    arrays |= trainer.left_out_values(best) if with_left_out else {}
    checkpoint.clear()
    return hdf5.Artifact({**arrays, "mean": weights.cpu().numpy()}, meta)
