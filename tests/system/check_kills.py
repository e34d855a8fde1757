"""`make test-kills`: the demo under SIGKILL at random moments."""

import os
import random
import re
import signal
import subprocess

from tests.system.demo import FLAGS, SNAKEMAKE, numbers, unbroken

KILLS = 20


def test_killed_runs_end_in_the_same_certificate(tmp_path):
    expected, moments, kills, runs, resumed = unbroken(tmp_path), random.Random(0), 0, 0, set()
    while kills < KILLS:
        folder = tmp_path / f"run_{runs}"
        folder.mkdir()
        while True:
            arguments = [*SNAKEMAKE, "--cores", "2", *FLAGS, "checkpoint_seconds=0.5"]
            with (folder / "log").open("ab") as log:
                run = subprocess.Popen(
                    arguments, cwd=folder, stdout=log, stderr=log, process_group=0
                )
            try:
                assert run.wait(moments.uniform(2, 16)) == 0, (folder / "log").read_text()[-3000:]
                break
            except subprocess.TimeoutExpired:
                os.killpg(run.pid, signal.SIGKILL)
                run.wait()
                kills += 1
        assert numbers(folder) == expected
        resumed |= set(
            re.findall(r"checkpoint in \S+/checkpoints/(\S+)\.", (folder / "log").read_text())
        )
        runs += 1
    print(f"\n{kills} kills in {runs} runs; continued from checkpoints of {sorted(resumed)}")
    assert resumed
