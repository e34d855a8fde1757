"""Write data.h5: the raw rows, and the description of their preprocessing."""

from dataclasses import fields
from pathlib import Path

from gibbscert.base.hdf5 import Artifact
from gibbscert.config.values import Section
from gibbscert.data.builtin import load_builtin
from gibbscert.data.dataset import Dataset
from gibbscert.data.splits import with_rows_to_learn_from
from gibbscert.jobs.job import Job
from gibbscert.methods.shared.spec import Data

_NOT_META: tuple[str, ...] = (
    "x",
    "y",
    "test",
    "preprocessing_rows",
    "companions",
    "learning",
    "marks",
    "source",
    "subgroups",
)
_NOT_META += ("places", "against")


def as_artifact(dataset: Dataset) -> Artifact:
    """Return a dataset as the arrays and the metadata of data.h5."""
    kind = "int64" if dataset.classes else "float64"
    arrays = {"train/x": dataset.x, "train/y": dataset.y.astype(kind)}
    arrays |= {f"source/{name}": array for name, array in dataset.source.items()}
    arrays |= {f"by/{k}": each.of_row for k, each in enumerate(dataset.subgroups.values())}
    if dataset.against is not None:
        arrays["against/errors"] = dataset.against
    for part, pair in (("test", dataset.test), ("slice", dataset.preprocessing_rows)):
        if pair is not None:
            arrays |= {f"{part}/x": pair[0], f"{part}/y": pair[1].astype(kind)}
    for group, rows in (("companions", dataset.companions), ("learning", dataset.learning)):
        if rows is not None:
            arrays |= {f"{group}/{name}": array for name, array in rows._asdict().items()}
    meta = {f.name: getattr(dataset, f.name) for f in fields(dataset) if f.name not in _NOT_META}
    shape = {"n": len(dataset.y), "raw_shape": list(dataset.x.shape[1:]), "applied": 0}
    by = [[column, each.names] for column, each in dataset.subgroups.items()]
    return Artifact(arrays, {**meta, **shape, "by": by})


def write_dataset(job: Job[Section, Data.Parts], dataset: Dataset) -> None:
    if share := job.settings.learn:
        dataset = with_rows_to_learn_from(dataset, share, job.settings.seed)
    data = as_artifact(dataset)
    job.write("data", data.arrays, data.meta)


def run(job: Job[Section, Data.Settings]) -> None:
    """Load a built-in data set, downloading it if need be, and write its rows to data.h5."""
    data = job.settings.data
    dataset = load_builtin(
        str(data.source),
        job.settings.seed,
        Path(job.data_dir),
        job.mirrors,
        size=data.train_size,
        binary=data.binary,
        stride=data.stride,
        pixels=data.pixels,
    )
    write_dataset(job, dataset)
