"""Write report.html from certificates, diagnostics and figures."""

from pathlib import Path

from gibbscert.base.files import read_json, write_text
from gibbscert.certificate.schema import read_certificate
from gibbscert.config.values import Section
from gibbscert.jobs.job import Job
from gibbscert.report.page import render


class PageInputs(Section):
    certificates: list[Path]
    diagnostics: list[Path]
    figures: list[Path]


def run(job: Job[PageInputs, Section]) -> None:
    """Read the experiments' certificates, diagnostics and PNG figures, and write them as one
    self-contained page, report.html."""
    results = {path.parent.name: read_certificate(path) for path in job.inputs.certificates}
    diagnostics = {path.parent.name: read_json(path) for path in job.inputs.diagnostics}
    pictures = {
        path.stem: path.read_bytes() for path in job.inputs.figures if path.suffix == ".png"
    }
    write_text(job.output, render(results, diagnostics, pictures))
