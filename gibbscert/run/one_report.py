"""Make the report of one finished experiment, in this process."""

from pathlib import Path

from gibbscert.base.files import read_json
from gibbscert.base.imports import imported
from gibbscert.certificate.schema import read_certificate
from gibbscert.config.resolve import Run
from gibbscert.methods.gibbs.spec import Diagnostics
from gibbscert.methods.shared.spec import Combine
from gibbscert.report.page import render
from gibbscert.run import catalogue


def _inputs(kind: str, run: Run, name: str, folder: Path) -> list[Path]:
    if kind == "traces":
        stage = Diagnostics(run, name, {}, lambda file: read_json(folder / file))
        return [folder / file for file in stage.inputs().chains]
    return [folder / catalogue.DRAWN_FROM[kind]]


def page_of(run: Run, name: str, folder: Path) -> str:
    """Return the report, as HTML, of the experiment whose results are in `folder`."""
    certificate, pictures = read_certificate(folder / Combine.at()), {}
    kinds = {f"{kind}_{name}": kind for kind in catalogue.kinds_of_figure(run)}
    diagnostics = {}
    if "gibbs" in run.experiment.methods:
        diagnostics, kinds["ece"] = {name: read_json(folder / Diagnostics.at())}, "ece"
    for figure, kind in kinds.items():
        drawing = imported("gibbscert.methods.reports.figure")
        settings = drawing.FigureSettings(kind=kind, subject=name, experiments=[name])
        pictures[figure] = drawing.as_png(settings, _inputs(kind, run, name, folder))
    return render({name: certificate}, diagnostics, pictures)
