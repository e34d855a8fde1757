"""Make the records of config/records.yaml again, verify them, and compare them with those kept.

Another processor or release follows another path, so the figures differ a little. Each takes the
minutes that docs/results.md lists, and a run that was stopped goes on.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import yaml

from gibbscert.artifacts.certificate import read_certificate
from gibbscert.report.wording import headline, rounded_up
from gibbscert.verification.verify import verify

FOLDER = Path(__file__).parent / "recorded"
CONFIG = Path(__file__).parent.parent / "config" / "records.yaml"
NAMES = yaml.safe_load(CONFIG.read_text())["run"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--data-dir", type=Path, default=Path("resources"))
    given, failed = parser.parse_args(), False
    for name in given.only:
        files = Path("results", name, "certificate.json"), FOLDER / name / "certificate.json"
        flags = ["--configfile", str(CONFIG), "--config", f"data_dir={given.data_dir}"]
        subprocess.run([sys.executable, "-m", "gibbscert", "run", files[0], *flags], check=True)
        new, kept = (rounded_up(headline(read_certificate(file))["value"]) for file in files)
        findings = verify(files[0].parent)
        verdict = "\n  ".join(["differs", *findings]) if findings else "verified"
        print(f"{name}: {new}, and {kept} on record; {verdict}", flush=True)
        failed = failed or bool(findings)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
