"""report.html, from certificates, diagnostics and figures."""

from gibbscert.artifacts.files import read_json, write_text
from gibbscert.report.page import render
from gibbscert.stages.job import Job


def run(job: Job) -> None:
    results, diagnostics = (
        {path.parent.name: read_json(path) for path in job.inputs if path.name == name}
        for name in ("certificate.json", "diagnostics.json")
    )
    pictures = {path.stem: path.read_bytes() for path in job.inputs if path.suffix == ".png"}
    write_text(job.output, render(results, diagnostics, pictures))
