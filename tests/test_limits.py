"""Input past a stated limit is refused, with the limit's name."""

import gzip
import resource
import subprocess
import sys

import numpy as np
import pytest

from gibbscert.base import limits, memory
from gibbscert.base.errors import GibbscertError
from gibbscert.cli.main import main
from gibbscert.config.resolve import resolve
from gibbscert.data.readers.contents import unpacked

pytestmark = pytest.mark.slow

FAN_OUT = "a0: &a0 [x, x]\n" + "".join(f"a{k + 1}: &a{k + 1} [*a{k}, *a{k}]\n" for k in range(60))
MERGES = "a0: &a0 {x: 1}\n" + "".join(
    f"a{k + 1}: &a{k + 1} {{<<: [*a{k}, *a{k}]}}\n" for k in range(60)
)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a: " + "[" * 5000 + "]" * 5000, "nest"),
        ("a: &a {b: *a}", "itself"),
        (FAN_OUT, "alias"),
        (MERGES, "limit"),
    ],
    ids=["deep", "circular", "fan-out", "merges"],
)
@pytest.mark.parametrize(
    "command", ["plan --configfile", "run --configfile", "certify t --out o --settings"]
)
def test_yaml_that_would_never_end(tmp_path, monkeypatch, capsys, command, content, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.yaml").write_text(content)
    assert main([*command.split(), "c.yaml"]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("section", "key", "value"),
    [
        ("anneal", "paths", 10**6),
        ("anneal", "steps", 10**20),
        ("hmc", "draws", 10**12),
        ("mfvi", "draws", 10**12),
        ("anneal", "steps", np.arange(3)),
    ],
)
def test_settings(section, key, value):
    with pytest.raises(GibbscertError, match=f"{section}.{key}"):
        resolve({"defaults": {section: {key: value}}}).run("digits")


def test_too_many_columns(tmp_path, capsys):
    row = ",".join(map(str, range(limits.MOST_COLUMNS + 1)))
    (tmp_path / "t.csv").write_text(f"{row}\n{row}\n")
    assert main(["certify", str(tmp_path / "t.csv"), "--out", str(tmp_path / "out")]) == 2
    assert "the limit is 100,000" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_unpacking_stops_at_the_limit(tmp_path):
    (tmp_path / "t.gz").write_bytes(gzip.compress(bytes(10**7)) * 200)
    with pytest.raises(GibbscertError, match=r"limit of 0\.05 GB"):
        unpacked(tmp_path / "t.gz", limit=5 * 10**7)


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/a/b", "a/memory.max"), ("4:cpu,memory:/a/b", "memory/a/memory.limit_in_bytes")],
)
def test_a_cgroup_above_the_job_limits_it(tmp_path, monkeypatch, line, file):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("1000000000\n")
    (tmp_path / "cgroup").write_text(line)
    monkeypatch.setattr(memory, "PROCESS", tmp_path)
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    assert memory.machine_memory() == 10**9


def test_slurm_limits_a_job(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "400")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    with pytest.raises(GibbscertError, match="SLURM"):
        memory.require_memory(10**9, "This", "")


@pytest.mark.parametrize("gigabytes", [0.5, 3])
def test_a_large_file_under_ulimit(tmp_path, gigabytes):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 10**6) * 300)
    result = subprocess.run(
        [sys.executable, "-m", "gibbscert", "certify", "t.csv.gz", "--out", "out"],
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, [int(gigabytes * 1e9)] * 2),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 2
    assert result.stderr.startswith("Error: ")
    assert "ulimit" in result.stderr
