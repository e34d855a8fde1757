"""Write sweeps/<name>/sweep.json, with a row of measurements for each combination of settings."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from gibbscert.base.files import write_json
from gibbscert.certificate.claims import risk_of, rows_of
from gibbscert.certificate.schema import read_certificate
from gibbscert.config.sweeps import Sweep
from gibbscert.config.values import Section
from gibbscert.jobs.job import Job
from gibbscert.methods.gibbs.diagnostics import node_of
from gibbscert.report.comparison import scores_of
from gibbscert.report.sweeps import SD
from gibbscert.report.tables import complexity_of
from gibbscert.report.wording import headline
from gibbscert.sampling.diagnostics import advice


class SweepInputs(Section):
    points: list[Path]


class SweepSettings(Section):
    sweep: Sweep
    limits: list[dict[str, float]]  # of each point's diagnostics


def _of_chains(path: Path, limits: dict[str, float]) -> dict[str, Any]:
    """Return the losses and the diagnostics of one file of chains, as a sweep's measurements."""
    node = node_of(path, limits)
    status = (
        "stuck" if node["stuck_chains"] else "passed" if node["passed"] else "failed_diagnostics"
    )
    return {
        "train_cross_entropy": node["train"]["cross_entropy"]["mean"],
        "train_zero_one": node["train"]["zero_one"]["mean"],
        "test_zero_one": node["test"].get("zero_one"),
        **{key: node[key] for key in ("acceptance", "ess", "mcse")},
        "status": status,
        "reason": None if node["passed"] else advice(node, limits),
    }


def _of_certificate(path: Path) -> dict[str, Any]:
    """Return a certificate's leading bound with its errors and complexity, as a sweep's
    measurements."""
    certificate = read_certificate(path)
    entry = headline(certificate)
    section, failed = scores_of(certificate, entry), entry["status"] == "failed_diagnostics"
    held_out = entry["method"] == "holdout"  # then the error and n are those of the held-out rows
    return {
        "certificate": entry["value"],
        "train_zero_one": risk_of(entry) if held_out else section["train"]["zero_one"],
        "test_zero_one": section["test"].get("zero_one"),
        "status": entry["status"],
        "reason": " ".join(certificate["warnings"]) if failed else None,
        "method": entry["method"],
        "n": rows_of(entry),
        "complexity": complexity_of(entry),
    }


def _over_seeds(runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Return the mean and the standard deviation of each measurement over the runs. The status is
    that of the worst run."""
    if len(runs) == 1:
        return runs[0]
    worst = next((run for run in runs if run["status"] not in ("passed", "rigorous")), runs[0])
    row: dict[str, Any] = {}
    for name, value in worst.items():
        values = [run[name] for run in runs]
        if name in ("status", "reason"):
            row[name] = value
        elif name in ("method", "n"):  # `deliver: best` may choose another at each seed
            row[name] = (
                value if len(set(values)) == 1 else " or ".join(map(str, dict.fromkeys(values)))
            )
        elif None in values:
            row |= {name: None, name + SD: None}
        else:
            row |= {name: fmean(values), name + SD: stdev(values)}
    return row


def run(job: Job[SweepInputs, SweepSettings]) -> None:
    """Measure each run of a sweep from its chains or its certificate, and write sweep.json. It
    lists every run, and each combination's mean and standard deviation over its seeds."""
    sweep, files = job.settings.sweep, zip(job.inputs.points, job.settings.limits, strict=True)
    of_chains, points = sweep.measure == "chains", list(sweep.points())
    runs = [_of_chains(*each) if of_chains else _of_certificate(each[0]) for each in files]
    rows = []
    for first in range(0, len(runs), sweep.seeds):
        values = list(points[first].values.values())
        measured = _over_seeds(runs[first : first + sweep.seeds])
        rows.append({"value": values[0] if len(values) == 1 else values, **measured})
    listed = [{"folder": point.folder, **run} for point, run in zip(points, runs, strict=True)]
    described = sweep.model_dump(mode="json", exclude={"values"})
    write_json(job.output, {**described, "rows": rows, "runs": listed})
