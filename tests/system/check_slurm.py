"""`make test-cluster`: the demo through the SLURM profile, on a real one-node cluster."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support import ROOT
from tests.system.demo import FLAGS, SNAKEMAKE, numbers, unbroken

PACKAGES = "slurmctld slurmd slurm-client munge iproute2"
NAMESPACES = "unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"
# The test cluster has no accounting database.
SITE = ["--slurm-status-command", "squeue", "--slurm-no-account"]
SITE += ["--slurm-init-seconds-before-status-checks", "2", "--seconds-between-status-checks", "2"]


def test_slurm_gives_the_same_certificate_as_a_local_run(tmp_path):
    assert os.geteuid() == 0, "starting SLURM needs root"
    assert all(map(shutil.which, ["slurmd", "munged", "ip"])), f"apt-get install {PACKAGES}"
    work, script = tmp_path / "work", Path(__file__).with_name("one_node_slurm.sh")
    work.mkdir()
    demo = [*SNAKEMAKE, "--profile", ROOT / "workflow/profiles/slurm", *SITE, *FLAGS]
    subprocess.run(
        [*NAMESPACES, script, tmp_path / "state", *demo], cwd=work, check=True, timeout=1800
    )
    jobs = (tmp_path / "state/jobs.txt").read_text().splitlines()
    chains = len(list(work.glob("results/digits/chains/*.h5")))
    # Beside the chains: data, prior, three of Gibbs, four of annealing and four of mean-field.
    assert len(jobs) == chains + 13
    assert all("JobState=COMPLETED" in job for job in jobs)
    assert numbers(work) == unbroken(tmp_path)
