"""This checkout's chains against another's, each through its own workflow.

A long run gives the effective samples of a draw, which no load on the machine can change. Two short
continuations of it then give the seconds of a draw, without those of a job's start.
"""

import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml

from gibbscert.artifacts import hdf5
from gibbscert.diagnostics import convergence

ROOT = Path(__file__).parents[2]
LEAST_ESS = 500
FIRST_DRAWS = {"binary_half": 900, "mnist14_half": 260}  # of a chain; raised until they suffice
TIMED_DRAWS = {"binary_half": 60, "mnist14_half": 8}
_CPU_SECONDS = re.compile(r"Done in [\d.]+ s \(([\d.]+) s of CPU\)")


class _Chains:
    """At β = 1, in a working folder in which earlier runs are continued."""

    def __init__(self, checkout: Path, folder: Path, name: str, data_dir: str) -> None:
        self.checkout, self.folder, self.name = checkout.resolve(), folder, name
        self.config = {"device": "cpu", "data_dir": str(Path(data_dir).resolve())}
        self.target = Path("results", name, "chains", "beta_1.0.h5")

    def stored(self) -> hdf5.Artifact:
        return hdf5.read(self.folder / self.target, "chains", only=["draws"])

    @property
    def draws(self) -> int:
        return len(self.stored()["draws/potential"]) if (self.folder / self.target).exists() else 0

    def run_to(self, draws: int) -> float:
        """The job's CPU seconds."""
        self.folder.mkdir(parents=True, exist_ok=True)
        config = {**self.config, "experiments": {self.name: {"hmc": {"draws": draws}}}}
        (self.folder / "mixing.yaml").write_text(yaml.safe_dump(config))
        flags = "-c1", "-q", "-s", self.checkout / "Snakefile", "--configfile", "mixing.yaml"
        command = [sys.executable, "-P", "-m", "snakemake", self.target, *flags]
        subprocess.run(list(map(str, command)), cwd=self.folder, check=True)
        log = self.folder / "results" / self.name / "logs" / "chains_1.0.log"
        return float(_CPU_SECONDS.findall(log.read_text())[-1])


def _measured(chains: _Chains) -> dict[str, float]:
    chains.run_to(max(chains.draws, FIRST_DRAWS[chains.name]))
    while convergence.ess(chains.stored()["draws/potential"].T) < LEAST_ESS:
        chains.run_to(chains.draws * 3 // 2)
    timed = TIMED_DRAWS[chains.name]
    seconds = -chains.run_to(chains.draws + 1) + chains.run_to(chains.draws + 1 + timed)
    stored = chains.stored()
    draws = stored["draws/potential"].T
    size = convergence.ess(draws)
    return {
        "rate": size / draws.shape[1] / (seconds / timed),
        "ess": size,
        "draws": draws.size,
        "mean": float(draws.mean()),
        "mcse": convergence.mcse(draws, size),
        "step_size": stored.meta["step_size"],
        "acceptance": float(stored["draws/acceptance"].mean()),
    }


def compare(other: Path, label: str, work: Path, data_dir: str) -> dict[str, Any]:
    sides = {"ours": ROOT, "theirs": other}
    experiments = {
        name: {k: _measured(_Chains(sides[k], work / k, name, data_dir)) for k in sides}
        for name in FIRST_DRAWS
    }
    return {"against": label, "experiments": experiments}
