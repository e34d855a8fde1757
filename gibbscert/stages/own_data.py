"""data.h5, from a user's files."""

from gibbscert.config.values import Section
from gibbscert.data.own import load_own
from gibbscert.runtime.job import Job
from gibbscert.stages.data import write_dataset
from gibbscert.stages.spec import Data


def run(job: Job[Section, Data.Settings]) -> None:
    settings = job.settings
    dataset = load_own(settings.data.as_json(), settings.seed, as_given=settings.as_given)
    if len(digests := settings.files[0]) == 1:  # a folder has several
        dataset.sha256 = digests[0]
    write_dataset(job, dataset)
