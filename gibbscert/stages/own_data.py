"""data.h5, from a user's files."""

from gibbscert.data.own import load_own
from gibbscert.stages.data import write_dataset
from gibbscert.stages.job import Job


def run(job: Job) -> None:
    write_dataset(job, load_own(job.settings["data"], job.settings["seed"]))
