"""`make test-conda`: the demo under --use-conda. It needs `conda` on the PATH."""

import os
import re
import sys
from pathlib import Path

import pytest

from gibbscert.base.files import read_json
from tests.support import command
from tests.system.demo import FLAGS, TARGET


@pytest.mark.parametrize("cards", ["0", ""], ids=["cuda", "cpu"])
def test_the_demo_imports_nothing_from_the_host(tmp_path, cards):
    """With a card named, `device: auto` takes the CUDA environment, whether it is there or not."""
    prefix = os.environ.get("SNAKEMAKE_CONDA_PREFIX", str(tmp_path / "envs"))
    flags = "--cores", 2, "--use-conda", "--conda-prefix", prefix, *FLAGS[:2], "all", *FLAGS[2:-1]
    printed = command("snakemake", *flags, cwd=tmp_path, env={"CUDA_VISIBLE_DEVICES": cards}).stdout
    assert (tmp_path / "results/report.html").is_file()
    assert "the true error of the certified network" in printed
    command("gibbscert", "verify", "results/digits", cwd=tmp_path)
    stages = read_json(tmp_path / TARGET)["provenance"]["stages"]
    assert {stage["versions"]["torch"] for stage in stages.values()} == {"2.13.0"}
    for job, on_a_card in (("chains_1.0", True), ("path_0", True), ("diagnostics", False)):
        log = (tmp_path / f"results/digits/logs/{job}.log").read_text()
        folders = re.findall(r"^Imported from: (.*)", log, re.M)[0].split(os.pathsep)
        with_cuda = any(Path(folder, "torch/lib/libtorch_cuda.so").exists() for folder in folders)
        assert with_cuda == (on_a_card and bool(cards))
    logs = list(tmp_path.glob("results/**/*.log"))
    assert len(logs) > 25
    for log in logs:
        [folders] = re.findall(r"^Imported from: (.*)", log.read_text(), re.M)
        assert all(folder.startswith(prefix) for folder in folders.split(os.pathsep)), log
        assert sys.prefix not in folders
