"""Timing a whole command."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

# A child reports its parent's peak memory if that is higher, so a small process stands between.
_RUNNER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, used[0] + used[1], used[2] / 1024)
"""


def measured(
    arguments: Sequence[str],
    folder: Path,
    cores: Sequence[int] | None = None,
    checkout: Path | None = None,
) -> dict[str, float]:
    """Wall and CPU seconds of `python -m …`, and the peak memory of its largest process.
    `checkout` holds the gibbscert to run, if it is not this one."""
    folder.mkdir(exist_ok=True)
    done = subprocess.run(
        [sys.executable, "-c", _RUNNER, sys.executable, "-m", *arguments],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(checkout or Path(__file__).parent.parent)},
        capture_output=True,
        text=True,
        preexec_fn=(lambda: os.sched_setaffinity(0, cores)) if cores else None,
    )
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    figures = map(float, done.stdout.split()[-3:])
    return dict(zip(("seconds", "cpu_seconds", "megabytes"), figures, strict=True))
