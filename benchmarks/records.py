"""Make the records of config/records.yaml again, verify them, and compare them with those kept.

Another processor or release follows another path, so the figures differ a little. Each takes the
minutes that docs/results/records.md lists, and a run that was stopped goes on.
"""

import argparse
import math
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from gibbscert.bounds.binomial import binomial_upper
from gibbscert.bounds.one_sided import one_sided
from gibbscert.certificate.schema import read_certificate
from gibbscert.methods.verification.verify import verify
from gibbscert.report.wording import rounded_up

FOLDER = Path(__file__).parent / "recorded"
CONFIG = Path(__file__).parent.parent / "config" / "records.yaml"
_CONFIG = yaml.safe_load(CONFIG.read_text())
NAMES = _CONFIG["run"]


def unpaid_nats(kept: Mapping[str, Any]) -> float:
    """What today's config pays for the grid, less what the kept certificate did."""
    today = _CONFIG["experiments"][kept["experiment"]]["candidates"]
    return math.log(today / kept["provenance"]["config"]["candidates"])


def bound_in_full(kept: Mapping[str, Any]) -> float:
    """Of the kept network, with the grid paid for as today's config does."""
    entry = kept["certificates"][0]
    nats = entry["divergence"] + entry["selection_cost"] + unpaid_nats(kept)
    return one_sided(entry["risk"], kept["n"], nats, kept["delta"]).value


def prior_bound_in_full(kept: Mapping[str, Any]) -> float:
    """The test-set bound of a learnt prior's mean, likewise."""
    share = kept["delta"] / kept["provenance"]["config"]["candidates"] / math.exp(unpaid_nats(kept))
    return binomial_upper(kept["prior"]["learnt"]["errors"], kept["n"], share)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--data-dir", type=Path, default=Path("resources"))
    given, failed = parser.parse_args(), False
    for name in given.only:
        files = Path("results", name, "certificate.json"), FOLDER / name / "certificate.json"
        flags = ["--configfile", str(CONFIG), "--config", f"data_dir={given.data_dir}"]
        subprocess.run([sys.executable, "-m", "gibbscert", "run", files[0], *flags], check=True)
        new, kept = (rounded_up(bound_in_full(read_certificate(file))) for file in files)
        findings = verify(files[0].parent)
        verdict = "\n  ".join(["differs", *findings]) if findings else "verified"
        print(f"{name}: {new}, and {kept} on record; {verdict}", flush=True)
        failed = failed or bool(findings)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
