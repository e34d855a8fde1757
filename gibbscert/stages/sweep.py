"""sweeps/<name>/sweep.json: one row of measurements for each value of a config key."""

from pathlib import Path
from typing import Any

from gibbscert.artifacts.files import read_json, write_json
from gibbscert.report.wording import headline
from gibbscert.stages.diagnostics import node_of
from gibbscert.stages.job import Job


def _of_chains(path: Path, limits: dict[str, float]) -> dict[str, Any]:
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
    }


def _of_certificate(path: Path) -> dict[str, Any]:
    certificate = read_json(path)
    entry = headline(certificate)
    section = certificate["methods"][entry["method"]]
    return {
        "certificate": entry["value"],
        "train_zero_one": section["train"]["zero_one"],
        "test_zero_one": section["test"].get("zero_one"),
        "status": entry["status"],
    }


def run(job: Job) -> None:
    settings = dict(job.settings)
    limits, rows = settings.pop("limits"), []
    for value, path, own in zip(settings.pop("values"), job.inputs, limits, strict=True):
        measured = (
            _of_chains(path, own) if settings["measure"] == "chains" else _of_certificate(path)
        )
        rows.append({"value": value, **measured})
    write_json(job.output, {**settings, "rows": rows})
