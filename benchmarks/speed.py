"""`make bench`: measure, record each part as it ends, and update docs/results/performance.md."""

import argparse
import os
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import draws, gradients, recorded, scaling
from benchmarks.machine import machine
from benchmarks.mixing import on_cpu
from benchmarks.problems import load_problem
from benchmarks.speed_table import PARTS, RECORDED, markdown
from gibbscert.base.files import read_json, write_json
from gibbscert.jobs.devices import choose_device
from gibbscert.sampling.precision import repeatable_arithmetic

RELEASE = "19dd85f"


def _gradients(load: on_cpu.Load, device: str) -> dict[str, Any]:
    peak = gradients.peak_flops(choose_device(device))
    names = ("binary_half", "mnist_half")
    measured = {name: gradients.measure(load(name)[0], peak) for name in names}
    return {"peak_flops": peak, "experiments": measured}


def _measure(
    part: str, given: argparse.Namespace, scratch: Path, cores: Sequence[int]
) -> dict[str, Any]:
    load = partial(load_problem, scratch=scratch, data_dir=given.data_dir, device=given.device)
    parts: dict[str, Callable[[], dict[str, Any]]] = {
        "draws": lambda: draws.compare(given.against, scratch, given.data_dir),
        "gradients": lambda: _gradients(load, given.device),
        "cores": lambda: scaling.cores(scratch, cores, given.device),
        "rows": lambda: scaling.sizes(scratch, cores, given.device),
        "mixing": lambda: on_cpu.mixing(load),
        "step": lambda: on_cpu.deep_step(load),
    }
    return parts[part]()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--data-dir", default="resources")
    parser.add_argument("--against", default=RELEASE, help="the commit that `draws` compares with")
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
