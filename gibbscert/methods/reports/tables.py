"""Write the tables in tables/. Each output's name says which table, and its suffix which format."""

from pathlib import Path

from gibbscert.base.files import write_text
from gibbscert.certificate.schema import read_certificate
from gibbscert.config.values import Section
from gibbscert.jobs.job import Job
from gibbscert.report.tables import all_tables
from gibbscert.report.text import FORMATS


class TableInputs(Section):
    certificates: list[Path]


def run(job: Job[TableInputs, Section]) -> None:
    """Build the tables that compare the experiments' certificates, and write the one that each
    output names."""
    certificates = map(read_certificate, job.inputs.certificates)
    tables = all_tables({certificate["experiment"]: certificate for certificate in certificates})
    for path in job.outputs:
        write_text(path, FORMATS[path.suffix](tables[path.stem]))
