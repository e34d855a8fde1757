"""`make test-conda`: the demo under --use-conda. It needs `conda` on the PATH."""

import os
import re
import subprocess
import sys

import pytest

from gibbscert.artifacts.files import read_json
from tests.support import ROOT, command
from tests.system.demo import FLAGS, TARGET


def test_the_demo_imports_nothing_from_the_host(tmp_path):
    prefix = os.environ.get("SNAKEMAKE_CONDA_PREFIX", str(tmp_path / "envs"))
    flags = "--cores", 2, "--use-conda", "--conda-prefix", prefix, *FLAGS[:2], "all", *FLAGS[2:]
    printed = command("snakemake", *flags, cwd=tmp_path).stdout
    assert (tmp_path / "results/report.html").is_file()
    assert "the true error of the certified network" in printed
    command("gibbscert", "verify", "results/digits", cwd=tmp_path)
    stages = read_json(tmp_path / TARGET)["provenance"]["stages"]
    assert {stage["versions"]["torch"] for stage in stages.values()} == {"2.13.0"}
    logs = list(tmp_path.glob("results/**/*.log"))
    assert len(logs) > 25
    for log in logs:
        [folders] = re.findall(r"^Imported from: (.*)", log.read_text(), re.M)
        assert all(folder.startswith(prefix) for folder in folders.split(os.pathsep)), log
        assert sys.prefix not in folders


def test_the_cuda_environment_solves_without_a_card():
    arguments = "conda", "env", "create", "--dry-run", "-n", "unused", "-f", ROOT / "envs/cuda.yaml"
    environment = {**os.environ, "CONDA_OVERRIDE_CUDA": "12.9"}
    search = "conda", "search", "--override-channels", "-c", "conda-forge", "pytorch=2.13.0=cuda*"
    if subprocess.run(search, capture_output=True).returncode:
        pytest.skip("this mirror of conda-forge has no CUDA build of PyTorch 2.13.0")
    solved = subprocess.run(arguments, env=environment, capture_output=True, text=True)
    assert re.search(r"pytorch=+2\.13\.0=cuda", solved.stdout), solved.stdout + solved.stderr
