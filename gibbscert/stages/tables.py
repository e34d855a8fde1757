"""tables/: each output's name says which table it is, and its suffix in which format."""

from gibbscert.artifacts.files import read_json, write_text
from gibbscert.report.tables import all_tables, sweep_table
from gibbscert.report.text import FORMATS
from gibbscert.stages.job import Job


def run(job: Job) -> None:
    contents = [read_json(path) for path in job.inputs]
    if job.settings.get("sweep"):
        tables = {job.output.stem: sweep_table(contents[0])}
    else:
        tables = all_tables({certificate["experiment"]: certificate for certificate in contents})
    for path in job.outputs:
        write_text(path, FORMATS[path.suffix](tables[path.stem]))
