"""Whole commands: two cores against one, and ten times the rows or the columns."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gibbscert.artifacts.certificate import read_certificate
from gibbscert.report.wording import headline

ROWS, COLUMNS = 5000, 30


def _run(arguments: Sequence[str], folder: Path, cores: Sequence[int]) -> dict[str, float]:
    """Wall and CPU seconds, and the peak memory of its largest process."""
    folder.mkdir(exist_ok=True)
    # A child reports its parent's peak if that is higher, so a small process stands between.
    report = "import resource as r; u = r.getrusage(r.RUSAGE_CHILDREN); print(u[0] + u[1], u[2])"
    runner = f"import subprocess, sys; subprocess.run(sys.argv[1:], check=True); {report}"
    started = time.perf_counter()
    done = subprocess.run(
        [
            sys.executable,
            "-c",
            runner,
            sys.executable,
            "-m",
            "gibbscert",
            *arguments,
            "--cores",
            str(len(cores)),
        ],
        cwd=folder,
        capture_output=True,
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    cpu, kilobytes = map(float, done.stdout.split()[-2:])
    return {
        "seconds": time.perf_counter() - started,
        "cpu_seconds": cpu,
        "megabytes": kilobytes / 1024,
    }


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
    measured = _run(arguments, scratch, cores)
    certificate = read_certificate(scratch / name / "certificate.json")
    chosen = {
        "hidden": certificate["prior"]["model"]["hidden"],
        "value": headline(certificate)["value"],
    }
    return {"rows": rows, "columns": columns, **measured, **chosen}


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
