"""The demo as the system checks run it."""

import os
import sys
from pathlib import Path

from gibbscert.base.files import read_json
from tests.support import ROOT, command

TARGET = "results/digits/certificate.json"
FLAGS = ["--snakefile", str(ROOT / "Snakefile"), TARGET, "--config", "run=digits", "device=cpu"]
SNAKEMAKE = [sys.executable, "-m", "snakemake"]


def numbers(folder):
    certificate = read_json(folder / TARGET)
    return certificate["certificates"], certificate["methods"]


def unbroken(scratch):
    """The numbers of a plain local run. DEMO_FOLDER may name a folder in which one was made."""
    folder = Path(os.environ.get("DEMO_FOLDER", scratch / "local"))
    folder.mkdir(exist_ok=True)
    command("snakemake", "--cores", 2, *FLAGS, cwd=folder)
    return numbers(folder)
