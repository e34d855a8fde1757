"""The time of a whole draw in this checkout and in another, each through its own workflow.

A short warm-up brings the chains to β = 1. Two continuations of that run then differ only in their
number of draws, so the difference of their CPU times is free of a job's start.
"""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import yaml

from benchmarks.recorded import cost_of

ROOT = Path(__file__).parents[1]
SAMPLER = {"warmup": 12, "steps": 12}
FIRST_DRAWS = 8
TIMED_DRAWS = {"binary_half": 40, "mnist14_half": 8, "mnist_half": 8}
# These keep numba, PyTorch and the libraries under them from using AVX-512.
AVX2_ALONE = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}


def _run(
    checkout: Path, folder: Path, name: str, draws: int, data_dir: str, variables: Mapping[str, str]
) -> dict[str, float]:
    """Run or continue the chains at β = 1, and return the cost of that job alone."""
    config = {
        "device": "cpu",
        "data_dir": str(Path(data_dir).resolve()),
        "experiments": {name: {"hmc": {**SAMPLER, "draws": draws}}},
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "draws.yaml").write_text(yaml.safe_dump(config))
    target = f"results/{name}/chains/beta_1.0.h5"
    flags = "-c1", "-q", "-s", str(checkout / "Snakefile"), "--configfile", "draws.yaml"
    subprocess.run(
        [sys.executable, "-P", "-m", "snakemake", target, *flags],
        cwd=folder,
        env={**os.environ, **variables, "PYTHONPATH": str(checkout)},
        check=True,
    )
    log = (folder / "results" / name / "logs" / "chains_1.0.log").read_text()
    cost = cost_of(log[log.rindex("Done in") :])
    assert cost is not None
    return cost


def _side_by_side(
    sides: Mapping[str, Path], scratch: Path, name: str, data_dir: str, variables: Mapping[str, str]
) -> dict[str, dict[str, float]]:
    """Return each side's seconds for a draw and its peak memory. The sides take turns."""
    timed = TIMED_DRAWS[name]
    runs = [
        {
            side: _run(sides[side], scratch / side, name, draws, data_dir, variables)
            for side in sides
        }
        for draws in (FIRST_DRAWS, FIRST_DRAWS + 1, FIRST_DRAWS + 2 + timed)
    ]
    _, short, long = runs
    return {
        side: {
            "seconds": (long[side]["cpu_seconds"] - short[side]["cpu_seconds"]) / timed,
            "megabytes": max(run[side]["megabytes"] for run in runs),
        }
        for side in sides
    }


def compare(commit: str, scratch: Path, data_dir: str) -> dict[str, Any]:
    """Compare with `commit`. A processor that has AVX-512 is measured without it too."""
    other = scratch / "checkout"
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, other], check=True)
    subprocess.run(["git", "checkout", "--quiet", commit], cwd=other, check=True)
    sides, native = {"ours": ROOT, "theirs": other}, torch.backends.cpu.get_cpu_capability()
    instruction_sets: dict[str, dict[str, str]] = {native: {}}
    if native == "AVX512":
        instruction_sets["AVX2"] = AVX2_ALONE
    runs = [
        {
            "experiment": name,
            "instructions": instructions,
            **_side_by_side(sides, scratch / instructions, name, data_dir, variables),
        }
        for instructions, variables in instruction_sets.items()
        for name in TIMED_DRAWS
    ]
    return {"against": commit, "runs": runs}
