"""Split the rows at random, train a network on the first part, and write holdout/trained.h5.

The other rows are dropped as soon as they are read.
"""

import numpy as np

from gibbscert.base import hdf5
from gibbscert.base.held_out import held_rows
from gibbscert.base.streams import Streams
from gibbscert.jobs.devices import choose_device, device_name, on_device
from gibbscert.jobs.job import Job, digest
from gibbscert.methods.holdout.committee import committee, suits
from gibbscert.methods.holdout.spec import TrainHoldout
from gibbscert.methods.holdout.widths import with_ends
from gibbscert.methods.shared.spec import OnRows
from gibbscert.methods.shared.trainer import fitted, origin_of


def first_part(data: hdf5.Artifact, held: np.ndarray) -> hdf5.Artifact:
    """Return data.h5 without the held-out rows and their groups. `train/of` numbers the groups."""
    parts = [{**data.group("train"), "of": np.arange(data.meta["n"])}, data.group("companions")]
    if learning := data.group("learning"):
        parts.append({**learning, "of": learning["of"] + data.meta["n"]})
    if preprocessing_rows := data.group("slice"):
        parts.append({**preprocessing_rows, "of": -1 - np.arange(len(preprocessing_rows["y"]))})
    columns = {k: np.concatenate([part[k] for part in parts if part]) for k in ("x", "y", "of")}
    kept = ~np.isin(columns["of"], held)
    return hdf5.Artifact({f"train/{k}": v[kept] for k, v in columns.items()}, data.meta)


@on_device
def run(job: Job[OnRows, TrainHoldout.Settings]) -> None:
    """Hold out a random part of the rows, train a network on the rest, and write its weights and
    the held-out rows' indices to holdout/trained.h5.

    A small table with default settings gets the averaged models of committee.py. Otherwise an
    architecture and a penalty are chosen by cross-validation.
    """
    whole, seed = hdf5.read(job.inputs.rows, "data", skip=["test"]), job.settings.seed
    held = held_rows(whole.meta["n"], seed)
    inputs, data = {"data": digest(whole)}, first_part(whole, held)
    del whole
    streams, device = Streams(seed, "holdout"), "cpu"
    if job.settings.committee and suits(data):  # too small a job for a GPU
        trained = committee(data, streams, balance=job.settings.balance)
        trained.meta.update(origin_of(job, data, inputs))
    else:
        checkpoints = job.output.parent.parent / "checkpoints" / "holdout"
        coverage = job.settings.coverage
        trained = fitted(job, data, streams, checkpoints, inputs, with_left_out=bool(coverage))
        trained = with_ends(trained, data, coverage) if coverage else trained
        device = device_name(choose_device(job.device))
    job.write("trained", {**trained.arrays, "held": held}, trained.meta, device)
