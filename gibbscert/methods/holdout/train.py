"""holdout/trained.h5: a random split, and a network chosen and trained on its first part.

The other rows are dropped as soon as they are read.
"""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.checkpoints import Checkpoint
from gibbscert.base.held_out import held_rows
from gibbscert.base.streams import Streams
from gibbscert.config.designs import Design
from gibbscert.methods.holdout.spec import Train
from gibbscert.models import training
from gibbscert.models.layout import Layout
from gibbscert.models.preprocessing import network_inputs
from gibbscert.models.risks import balancing_weights
from gibbscert.runtime.devices import choose_device, device_name, on_device, place
from gibbscert.runtime.job import Job, digest
from gibbscert.runtime.stepping import run_steps
from gibbscert.stages.prior import make_prior, prior_content
from gibbscert.stages.spec import OnRows

TrainJob = Job[OnRows, Train.Settings]
FOLDS = 4
VALIDATED = 600  # rows; trials take further folds until they have scored as many
TRIAL_SHARE = 3  # the last fit takes so many times a trial's steps
_OF_PRIORS = ("variance", "path_p_min")
WORST_LOSS = 5.0  # of a row in a trial, so that no outlier decides it


def first_part(data: hdf5.Artifact, held: np.ndarray) -> hdf5.Artifact:
    """data.h5 without the held-out rows and their groups. `train/of` numbers the groups."""
    columns = {"x": data["train/x"], "y": data["train/y"], "of": np.arange(data.meta["n"])}
    if companions := data.group("companions"):
        columns = {k: np.concatenate([v, companions[k]]) for k, v in columns.items()}
    kept = ~np.isin(columns["of"], held)
    return hdf5.Artifact({f"train/{k}": v[kept] for k, v in columns.items()}, data.meta)


class _Candidate(NamedTuple):
    design: Design
    penalty: float


class _Trainer:
    def __init__(self, job: TrainJob, data: hdf5.Artifact, streams: Streams) -> None:
        self.job, self.data, self.streams = job, data, streams
        self.x, self.y = (t.to(choose_device(job.device)) for t in network_inputs(data, "train"))
        self.steps = job.settings.steps or training.usual_steps(len(self.y))
        self.class_weights = None
        if job.settings.balance:
            self.class_weights = balancing_weights(self.y, len(data.meta["classes"]))
        groups, of_row = np.unique(data["train/of"], return_inverse=True)
        folds = streams.generator("folds").permutation(len(groups)) % FOLDS
        self.folds = torch.from_numpy(folds[of_row]).to(self.y.device)

    def fit(self, candidate: _Candidate, rows: Tensor | slice, steps: int) -> tuple[Layout, Tensor]:
        design = candidate.design
        layout, prior, *_ = make_prior(self.job, design, self.data)
        place(layout, self.x)
        start, pretrained = prior.mean.to(self.x.device), design.mean == "pretrained"
        linear = len(layout.shapes) <= 2
        rate = 0.001 if pretrained else 0.03 if linear else 0.01
        recipe = training.Recipe(
            candidate.penalty, rate, steps, start if pretrained else 0.0, self.class_weights
        )
        own = self.x[rows], self.y[rows]
        return layout, training.trained(layout, start, own, recipe, self.streams.generator("order"))

    @torch.no_grad()
    def score(self, candidate: _Candidate) -> float:
        """Its mean loss on rows that each trial leaves out."""
        losses: list[Tensor] = []
        for fold in range(FOLDS):
            if sum(map(len, losses)) >= VALIDATED:
                break
            left_out = self.folds == fold
            layout, weights = self.fit(candidate, ~left_out, -(-self.steps // TRIAL_SHARE))
            for x, y in zip(
                self.x[left_out].split(1000), self.y[left_out].split(1000), strict=True
            ):
                own = training.row_losses(layout, weights, x, y).nan_to_num(WORST_LOSS)
                weight = 1 if self.class_weights is None else self.class_weights[y]
                losses.append(own.clamp_max(WORST_LOSS) * weight)
        return float(torch.cat(losses).mean())


@on_device
def run(job: TrainJob) -> None:
    whole, settings = hdf5.read(job.inputs.rows, "data", skip=["test"]), job.settings
    streams, n = Streams(settings.seed, "holdout"), whole.meta["n"]
    held = held_rows(n, settings.seed)
    inputs, data = {"data": digest(whole)}, first_part(whole, held)
    del whole
    trainer = _Trainer(job, data, streams)
    candidates = [_Candidate(*pair) for pair in product(settings.designs, settings.penalty)]
    checkpoint = Checkpoint(
        job.output.parent.parent / "checkpoints" / "holdout",
        job.fingerprint(inputs, job.device),
        job.checkpoint_seconds,
    )
    scores: list[float] = saved.meta["scores"] if (saved := checkpoint.restore()) else []

    def advance() -> None:
        scores.append(trainer.score(candidates[len(scores)]))

    trials = range(len(scores), len(candidates) if len(candidates) > 1 else 0)
    run_steps(job, checkpoint, lambda: ({}, {"scores": scores}), trials, advance)
    best = candidates[int(np.argmin(scores)) if scores else 0]
    weights = trainer.fit(best, slice(None), trainer.steps)[1]

    content = prior_content(job, best.design, data)
    meta: dict[str, Any] = {
        **{key: value for key, value in content.meta.items() if key not in _OF_PRIORS},
        "candidates": 1,  # no held-out row took part in the choice
        "penalty": best.penalty,
        "trained_on": len(trainer.y),
        "trials": [
            {"hidden": each.design.model.hidden, "penalty": each.penalty, "score": score}
            for each, score in zip(candidates, scores, strict=False)
        ],
        "inputs": inputs,
        "settings": {"seed": settings.seed, "balance": settings.balance},
    }
    arrays = {name: array for name, array in content.arrays.items() if name != "scale"}
    arrays |= {"mean": weights.cpu().numpy(), "held": held}
    job.write("trained", arrays, meta, device_name(trainer.x.device))
    checkpoint.clear()
