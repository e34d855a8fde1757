"""Write the table of a sweep to tables/sweep_<name>, in the format of each output's suffix."""

from pathlib import Path

from gibbscert.base.files import read_json, write_text
from gibbscert.config.values import Section
from gibbscert.jobs.job import Job
from gibbscert.report.sweeps import sweep_table
from gibbscert.report.text import FORMATS


class SweepTableInputs(Section):
    sweep: Path


def run(job: Job[SweepTableInputs, Section]) -> None:
    """Turn sweep.json into a table, and write it in each output's format. Only a CSV file has the
    standard deviations in columns of their own."""
    sweep = read_json(job.inputs.sweep)
    for path in job.outputs:
        table = sweep_table(sweep, sd_columns=path.suffix == ".csv")
        write_text(path, FORMATS[path.suffix](table))
