import subprocess
import sys

import pytest
import torch

from tests.support import ROOT, planned, snakemake

pytestmark = pytest.mark.slow


def assert_stops(folder, config, *words):
    result = snakemake(folder, config, check=False)
    [message] = [line for line in result.stdout.splitlines() if line.startswith("Error: ")]
    assert result.returncode != 0
    assert all(word in message for word in words)
    assert "Traceback" not in result.stdout
    assert not list(folder.glob("results/**/*.h5"))


def test_a_misspelt_key(tmp_path):
    assert_stops(tmp_path, {"defaults": {"hmc": {"drows": 5}}}, "hmc.drows", "draws")


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu(tmp_path):
    assert_stops(tmp_path, {"run": ["digits"], "device": "cuda"}, "device", "cpu")


def test_a_missing_file(tmp_path):
    mine = {"data": {"train": "absent.csv", "label": "y"}}
    assert_stops(tmp_path, {"run": ["mine"], "experiments": {"mine": mine}}, "absent.csv")


def test_a_corrupt_file(tmp_path):
    (tmp_path / "resources/mnist").mkdir(parents=True)
    (tmp_path / "resources/mnist/train-images-idx3-ubyte.gz").write_bytes(b"junk")
    assert_stops(tmp_path, {"run": ["binary"]}, "train-images-idx3-ubyte.gz", "Delete")


def test_the_bare_command_covers_the_six_experiments(tmp_path):
    jobs = planned(snakemake(tmp_path, {}, "--dry-run"))
    names = ["binary", "mnist14", "mnist"]
    assert {f"{name}{half}/certificate.json" for name in names for half in ("", "_half")} <= jobs


def test_the_annealed_target_needs_no_chain(tmp_path):
    jobs = planned(snakemake(tmp_path, {}, "-n", "results/mnist/annealed/certificate.json"))
    assert "mnist/annealed/paths/path_0.h5" in jobs
    assert not any("chains" in job or "mfvi" in job for job in jobs)


def test_parsing_the_workflow_imports_no_torch(tmp_path):
    arguments = [sys.executable, "-X", "importtime", "-m", "snakemake", "-ns", ROOT / "Snakefile"]
    imports = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True).stderr
    assert "gibbscert.config" in imports
    assert "torch" not in imports
