"""Draw one figure, and write it to figures/ in the format of each output's suffix."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from gibbscert.base import hdf5
from gibbscert.base.files import read_json, replacing
from gibbscert.config.values import Section
from gibbscert.jobs.job import Job
from gibbscert.report.figures import certificates, chains, free_energy, style, sweeps, toy


class FigureInputs(Section):
    results: list[Path]


class FigureSettings(Section):
    kind: str
    subject: str
    experiments: list[str]  # of a figure that compares them


def _draw(settings: FigureSettings, results: Sequence[Path]) -> Figure:
    """Return the figure of the kind that the settings name, from the files in `results`."""
    kind, subject = settings.kind, settings.subject
    if kind == "toy":
        figure: Figure = getattr(toy, subject)(hdf5.read(results[0], "toy"))
        return figure
    if kind == "traces":
        files = (hdf5.read(path, "chains", only=["draws"]) for path in results)
        return chains.traces(
            subject, {f.meta["beta"]: f["draws/train_cross_entropy"] for f in files}
        )
    contents: dict[str, Any] = {path.parent.name: read_json(path) for path in results}
    if kind == "methods":
        return certificates.methods(contents)
    if kind == "ece":
        return chains.calibration({name: contents.get(name) for name in settings.experiments})
    [content] = contents.values()
    if kind == "free_energy":
        return free_energy.both_sides(content)
    if kind in ("annealing", "sweep"):
        return {"annealing": certificates.annealing, "sweep": sweeps.sweep}[kind](content)
    return {"diagnostics": chains.diagnostics, "integrand": chains.integrand}[kind](
        subject, content
    )


def as_png(settings: FigureSettings, results: Sequence[Path]) -> bytes:
    return style.png(lambda: _draw(settings, results))


def run(job: Job[FigureInputs, FigureSettings]) -> None:
    """Draw the figure that the settings name, and save it to each output. A PDF gets no date, so
    the same results give the same bytes."""
    with matplotlib.rc_context(style.STYLE):
        figure = _draw(job.settings, job.inputs.results)
        for path in job.outputs:
            with replacing(path) as temporary:
                undated = {"CreationDate": None} if path.suffix == ".pdf" else {}
                figure.savefig(temporary, format=path.suffix[1:], metadata=undated)
