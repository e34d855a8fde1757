"""`make bench`: measure, record each part as it ends, and update docs/performance.md."""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import gradients, recorded, scaling
from benchmarks.machine import machine
from benchmarks.mixing import checkouts
from benchmarks.problems import load_problem
from benchmarks.speed_table import PARTS, RECORDED, markdown
from gibbscert.artifacts.files import read_json, write_json
from gibbscert.base.precision import repeatable_arithmetic
from gibbscert.runtime.devices import choose_device

RELEASE = "537886a"


def _gradients(given: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    load = partial(load_problem, scratch=scratch, data_dir=given.data_dir, device=given.device)
    peak = gradients.peak_flops(choose_device(given.device))
    names = ("binary_half", "mnist_half")
    measured = {name: gradients.measure(load(name)[0], peak) for name in names}
    return {"peak_flops": peak, "experiments": measured}


def _mixing(given: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    work = given.work or scratch
    if not (other := work / given.against).is_dir():
        clone = ["git", "clone", "--quiet", "--no-checkout", str(checkouts.ROOT), str(other)]
        subprocess.run(clone, check=True)
        subprocess.run(["git", "checkout", "--quiet", given.against], cwd=other, check=True)
    return checkouts.compare(other, given.against, work, given.data_dir)


def _measure(
    part: str, given: argparse.Namespace, scratch: Path, cores: Sequence[int]
) -> dict[str, Any]:
    if part in ("gradients", "mixing"):
        return {"gradients": _gradients, "mixing": _mixing}[part](given, scratch)
    return {"cores": scaling.cores, "rows": scaling.sizes}[part](scratch, cores, given.device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--data-dir", default="resources")
    parser.add_argument("--against", default=RELEASE, help="the commit that `mixing` compares with")
    parser.add_argument("--work", type=Path, help="a folder in which `mixing` keeps its chains")
    parser.add_argument("--only", nargs="+", choices=PARTS, help="this processor's others are kept")
    given = parser.parse_args()
    file, cores = RECORDED.with_stem(given.device), sorted(os.sched_getaffinity(0))
    if given.device == "cpu":  # gradients are timed on one core
        os.sched_setaffinity(0, cores[:1])
    for part in given.only or PARTS:
        print(f"Measuring: {part}", flush=True)
        with tempfile.TemporaryDirectory() as scratch, repeatable_arithmetic():
            measured = _measure(part, given, Path(scratch), cores)
        here = machine(choose_device(given.device))
        earlier = read_json(file) if file.exists() else {}
        kept = earlier["parts"] if earlier.get("machine") == here else {}
        write_json(file, {"machine": here, "parts": {**kept, part: measured}})
        recorded.rewrite_pages()
    print(markdown(read_json(file)))


if __name__ == "__main__":
    main()
