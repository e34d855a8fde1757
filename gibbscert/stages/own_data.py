"""data.h5, from a user's files."""

import os
import shutil
from pathlib import Path

from gibbscert.artifacts import hdf5
from gibbscert.config.values import Section
from gibbscert.data.dataset import Dataset
from gibbscert.runtime.job import Job
from gibbscert.stages.data import write_dataset
from gibbscert.stages.own_files import load_own
from gibbscert.stages.spec import Data

PARSED = "GIBBSCERT_PARSED"  # names a data.h5 that `gibbscert certify` has made already


def write(job: Job[Section, Data.Settings], dataset: Dataset) -> None:
    if len(digests := job.settings.files[0]) == 1:  # a folder has several
        dataset.sha256 = digests[0]
    write_dataset(job, dataset)


def _is_the_result(file: Path, job: Job[Section, Data.Settings]) -> bool:
    """The settings include the digests of the user's files."""
    made = hdf5.read(file, "data", only=[]).meta["provenance"]
    return job.provenance().items() <= made.items()


def run(job: Job[Section, Data.Settings]) -> None:
    if (parsed := Path(os.environ.get(PARSED, ""))).is_file() and _is_the_result(parsed, job):
        shutil.move(parsed, job.output)
    else:
        settings = job.settings
        write(
            job, load_own(settings.data, settings.seed, settings.task, as_given=settings.as_given)
        )
