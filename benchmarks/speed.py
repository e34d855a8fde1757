"""`make bench`: measure, write benchmarks/<device>.json, and update docs/performance.md."""

import argparse
import json
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks import gradients, sampling, scaling, table
from benchmarks.machine import machine
from benchmarks.problems import load_problem
from gibbscert.artifacts.files import read_json, write_json
from gibbscert.models.precision import repeatable_arithmetic
from gibbscert.runtime.devices import choose_device

ROOT = Path(__file__).parent.parent


def _measure(
    part: str, given: argparse.Namespace, scratch: Path, cores: Sequence[int]
) -> dict[str, Any]:
    if part in ("cores", "rows"):
        return {"cores": scaling.cores, "rows": scaling.rows}[part](scratch, cores, given.device)
    if part == "sampling":
        problem, pipeline = load_problem("binary_half", scratch, given.data_dir, given.device)
        return sampling.measure(problem, pipeline, given.peer_seconds)
    peak = gradients.peak_flops(choose_device(given.device))
    measured = {
        name: gradients.measure(load_problem(name, scratch, given.data_dir, given.device)[0], peak)
        for name in ("binary_half", "mnist_half")
    }
    return {"peak_flops": peak, "experiments": measured}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--data-dir", default="resources")
    parser.add_argument(
        "--peer-seconds", type=float, default=600, help="of each measured run of BlackJAX"
    )
    parser.add_argument("--only", nargs="+", choices=table.PARTS, help="the other parts are kept")
    given = parser.parse_args()
    file, cores = ROOT / "benchmarks" / f"{given.device}.json", sorted(os.sched_getaffinity(0))
    if given.device == "cpu":  # JAX has no setting for its threads, so all share one core
        os.sched_setaffinity(0, cores[:1])
    os.environ.update(JAX_PLATFORMS=given.device, XLA_PYTHON_CLIENT_PREALLOCATE="false")
    where = {"device": given.device, "machine": machine(choose_device(given.device))}
    if not given.only:
        write_json(file, where)
    for part in given.only or table.PARTS:
        print(f"Measuring: {part}", flush=True)
        with tempfile.TemporaryDirectory() as scratch, repeatable_arithmetic():
            measured = json.loads(
                json.dumps(_measure(part, given, Path(scratch), cores), default=float)
            )
        write_json(file, {**(read_json(file) if file.exists() else {}), **where, part: measured})
    table.update(ROOT / "docs" / "performance.md", read_json(file))
    print(table.markdown(read_json(file)))


if __name__ == "__main__":
    main()
