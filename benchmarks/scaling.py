"""Whole commands: two cores against one, and ten times the rows."""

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


def cores(scratch: Path, available: Sequence[int], device: str) -> dict[str, Any]:
    """The demo from nothing, report included."""
    arguments = ["run", "--config", "run=digits", f"device={device}"]
    return {str(k): _run(arguments, scratch / f"cores_{k}", available[:k]) for k in (1, 2)}


def _write_table(path: Path, rows: int) -> None:
    generator = np.random.default_rng(0)
    x = generator.standard_normal((rows, COLUMNS))
    score = x[:, :5].sum(1) + 2 * x[:, 5] * x[:, 6] + 0.5 * generator.standard_normal(rows)
    header = ",".join([*(f"x{k}" for k in range(COLUMNS)), "outcome"])
    np.savetxt(path, np.column_stack([x, score > 0]), "%.5g", ",", header=header, comments="")


def rows(scratch: Path, available: Sequence[int], device: str) -> dict[str, Any]:
    """`gibbscert certify` with its defaults on two cores, on a synthetic table."""
    results = {}
    for count in (ROWS, 10 * ROWS):
        _write_table(scratch / f"{count}.csv", count)
        arguments = [
            "certify",
            f"{count}.csv",
            "--label",
            "outcome",
            "--out",
            str(count),
            "--device",
            device,
        ]
        measured = _run(arguments, scratch, available[:2])
        certificate = read_certificate(scratch / str(count) / "certificate.json")
        chosen = {
            "hidden": certificate["prior"]["model"]["hidden"],
            "value": headline(certificate)["value"],
        }
        results[str(count)] = {**measured, **chosen}
    return results
