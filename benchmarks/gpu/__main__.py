"""Compare the GPU with the CPU, and time it. `python -m benchmarks.recorded` makes the table."""

import argparse
import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from benchmarks.gpu import suite, table
from benchmarks.machine import machine
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import write_json
from gibbscert.jobs.devices import choose_device

RECORDED = Path(__file__).parent.parent / "recorded" / "gpu.json"


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--small", action="store_true", help="time tiny networks on few rows")
    parser.add_argument("--data-dir", help="time on MNIST from here, not on synthetic images")
    parser.add_argument("--only", default="", help="a regular expression, for the names to run")
    parser.add_argument("--seconds", type=float, default=450, help="after which the rest fails")
    parser.add_argument("--out", type=Path, help="a whole run on a GPU replaces the recorded one")
    given, started = parser.parse_args(arguments), time.monotonic()
    try:
        device = choose_device(given.device)
    except GibbscertError as error:
        parser.error(str(error))
    whole = given.device == "cuda" and not (given.small or given.only)
    out = given.out or (RECORDED if whole else Path("results", "gpu.json"))

    outcomes: dict[str, dict[str, Any]] = {}
    results = {"machine": machine(device), "torch": torch.__version__, "small": given.small}
    results["data"] = "MNIST" if given.data_dir and not given.small else "synthetic images"
    measurements = suite.measurements(given.small, given.data_dir)
    for name, check in (*suite.checks(given.device), *measurements):
        if re.search(given.only, name):
            outcomes[name] = suite.outcome(check, given.device, started + given.seconds)
            results |= {"seconds": time.monotonic() - started, "outcomes": outcomes}
            print(f"{results['seconds']:5.0f} s  {name}  {outcomes[name] or 'passed'}", flush=True)
            write_json(out, results)
    if not outcomes:
        parser.error("--only matches no name")
    print(f"\n{table.markdown(results)}\n\nWritten to {out}.")
    return int(any("error" in outcome for outcome in outcomes.values()))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
