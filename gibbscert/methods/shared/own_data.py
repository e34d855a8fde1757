"""Write data.h5 from a user's files."""

from gibbscert.config.values import Section
from gibbscert.data.dataset import Dataset
from gibbscert.jobs.job import Job
from gibbscert.methods.shared.data import write_dataset
from gibbscert.methods.shared.own_files import load_own
from gibbscert.methods.shared.spec import Data


def write(job: Job[Section, Data.Settings], dataset: Dataset) -> None:
    if len(digests := job.settings.files[0]) == 1:  # a folder has several
        dataset.sha256 = digests[0]
    write_dataset(job, dataset)


def run(job: Job[Section, Data.Settings]) -> None:
    """Read the user's training and test files, and write their rows and preprocessing to
    data.h5."""
    settings = job.settings
    write(job, load_own(settings.data, settings.seed, settings.task, as_given=settings.as_given))
