"""Whole commands: two cores against one, and ten times the rows or the columns."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.commands import measured
from gibbscert.certificate.schema import read_certificate
from gibbscert.report.wording import headline

ROWS, COLUMNS = 5000, 30


def _run(arguments: Sequence[str], folder: Path, cores: Sequence[int]) -> dict[str, float]:
    return measured(["gibbscert", *arguments, "--cores", str(len(cores))], folder, cores)


def _write_table(path: Path, rows: int, columns: int) -> None:
    generator = np.random.default_rng(0)
    x = generator.standard_normal((rows, columns))
    score = x[:, :5].sum(1) + 2 * x[:, 5] * x[:, 6] + 0.5 * generator.standard_normal(rows)
    header = ",".join([*(f"x{k}" for k in range(columns)), "outcome"])
    np.savetxt(path, np.column_stack([x, score > 0]), "%.5g", ",", header=header, comments="")


def _certify(
    scratch: Path, cores: Sequence[int], device: str, rows: int = ROWS, columns: int = COLUMNS
) -> dict[str, Any]:
    """`gibbscert certify` with its defaults, on a synthetic table."""
    name = f"{rows}_{columns}_{len(cores)}"
    _write_table(scratch / f"{name}.csv", rows, columns)
    arguments = ["certify", f"{name}.csv", "--label", "outcome", "--out", name, "--device", device]
    cost = _run(arguments, scratch, cores)
    certificate = read_certificate(scratch / name / "certificate.json")
    chosen = {
        "hidden": certificate["prior"]["model"]["hidden"],
        "value": headline(certificate)["value"],
    }
    return {"rows": rows, "columns": columns, **cost, **chosen}


def cores(scratch: Path, available: Sequence[int], device: str) -> dict[str, Any]:
    """Each from nothing, report included."""
    demo = ["run", "--config", "run=digits", f"device={device}"]
    return {
        "demo": {str(k): _run(demo, scratch / f"demo_{k}", available[:k]) for k in (1, 2)},
        "certify": {str(k): _certify(scratch, available[:k], device) for k in (1, 2)},
    }


def sizes(scratch: Path, available: Sequence[int], device: str) -> dict[str, Any]:
    changes = {"base": {}, "rows": {"rows": 10 * ROWS}, "columns": {"columns": 10 * COLUMNS}}
    return {key: _certify(scratch, available[:2], device, **size) for key, size in changes.items()}
