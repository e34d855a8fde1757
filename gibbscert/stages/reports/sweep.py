"""sweeps/<name>/sweep.json: one row of measurements for each value of a config key."""

from pathlib import Path
from typing import Any

from gibbscert.artifacts.certificate import read_certificate
from gibbscert.artifacts.chains import node_of
from gibbscert.artifacts.files import write_json
from gibbscert.config.schema import Sweep
from gibbscert.config.values import Section
from gibbscert.diagnostics.nodes import advice
from gibbscert.report.wording import headline, scores_of
from gibbscert.runtime.job import Job


class Inputs(Section):
    points: list[Path]


class Settings(Section):
    sweep: Sweep
    limits: list[dict[str, float]]  # of each point's diagnostics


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
        "reason": None if node["passed"] else advice(node, limits),
    }


def _of_certificate(path: Path) -> dict[str, Any]:
    certificate = read_certificate(path)
    entry = headline(certificate)
    section, failed = scores_of(certificate, entry), entry["status"] == "failed_diagnostics"
    return {
        "certificate": entry["value"],
        "train_zero_one": section["train"]["zero_one"],
        "test_zero_one": section["test"].get("zero_one"),
        "status": entry["status"],
        "reason": " ".join(certificate["warnings"]) if failed else None,
    }


def run(job: Job[Inputs, Settings]) -> None:
    sweep, rows = job.settings.sweep, []
    for value, path, limits in zip(
        sweep.values, job.inputs.points, job.settings.limits, strict=True
    ):
        measured = _of_chains(path, limits) if sweep.measure == "chains" else _of_certificate(path)
        rows.append({"value": value, **measured})
    write_json(job.output, {**sweep.model_dump(mode="json", exclude={"values"}), "rows": rows})
