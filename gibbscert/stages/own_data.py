"""data.h5, from a user's files."""

from gibbscert.data.own import load_own
from gibbscert.stages.data import write_dataset
from gibbscert.stages.job import Job


def run(job: Job) -> None:
    data, seed, as_given = (job.settings[key] for key in ("data", "seed", "as_given"))
    write_dataset(job, load_own(data, seed, as_given=as_given))
