"""`make bench`: measure, record each part as it ends, and update docs/performance.md."""

import argparse
import os
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import gradients, recorded, scaling
from benchmarks.machine import machine
from benchmarks.problems import load_problem
from benchmarks.speed_table import PARTS, RECORDED, SAMPLED, markdown
from benchmarks.waiting import race
from benchmarks.waiting.workers import Subject
from gibbscert.artifacts.files import read_json, write_json
from gibbscert.models.precision import repeatable_arithmetic
from gibbscert.runtime.devices import choose_device

CAPS = {"binary_half": 5, "mnist14_half": 10}  # of a peer's run, in multiples of our slowest


def _gradients(given: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    load = partial(load_problem, scratch=scratch, data_dir=given.data_dir, device=given.device)
    peak = gradients.peak_flops(choose_device(given.device))
    names = ("binary_half", "mnist_half")
    measured = {name: gradients.measure(load(name)[0], peak) for name in names}
    return {"peak_flops": peak, "experiments": measured}


def _measure(
    part: str, given: argparse.Namespace, scratch: Path, cores: Sequence[int]
) -> Iterator[dict[str, Any]]:
    """A part's record. A race takes hours, so it gives a fuller one after each peer."""
    if name := SAMPLED.get(part):
        used = cores if given.device == "cpu" else cores[:1]
        subject = Subject(name, given.data_dir, given.device)
        yield from race.measure(subject, used, CAPS[name], given.peer_seconds)
    elif part == "gradients":
        yield _gradients(given, scratch)
    else:
        yield {"cores": scaling.cores, "rows": scaling.sizes}[part](scratch, cores, given.device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--data-dir", default="resources")
    parser.add_argument("--peer-seconds", type=float, help="another cap on a run of BlackJAX")
    parser.add_argument("--only", nargs="+", choices=PARTS, help="the other parts are kept")
    given = parser.parse_args()
    file, cores = RECORDED.with_stem(given.device), sorted(os.sched_getaffinity(0))
    if given.device == "cpu":  # gradients are timed on one core
        os.sched_setaffinity(0, cores[:1])
    for part in given.only or PARTS:
        print(f"Measuring: {part}", flush=True)
        with tempfile.TemporaryDirectory() as scratch, repeatable_arithmetic():
            for measured in _measure(part, given, Path(scratch), cores):
                machines = read_json(file)["machines"] if file.exists() else {}
                machines.setdefault(machine(choose_device(given.device)), {})[part] = measured
                write_json(file, {"machines": machines})
                recorded.rewrite_pages()
    print(markdown(machines))


if __name__ == "__main__":
    main()
