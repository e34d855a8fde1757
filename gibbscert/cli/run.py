"""`gibbscert run`: Snakemake on the bundled workflow, in the current folder."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from gibbscert.orchestration.folders import require_writable
from gibbscert.sources import PACKAGE

_SETS_CORES = re.compile(r"-[a-z]*[cj](\d*|all)|--(cores|jobs|profile|workflow-profile)(=.*)?")


def snakefile() -> Path:
    """Inside an installed package, and beside it in a checkout."""
    bundled = PACKAGE / "bundle" / "Snakefile"
    return bundled if bundled.is_file() else PACKAGE.parent / "Snakefile"


def snakemake_command(arguments: Sequence[str]) -> list[str]:
    """It takes all cores unless told otherwise, and knows the bundled profiles by name."""
    arguments = list(arguments)
    for place, flag in enumerate(arguments[:-1]):
        bundled = snakefile().parent / "workflow" / "profiles" / arguments[place + 1]
        if flag == "--profile" and bundled.is_dir() and not Path(arguments[place + 1]).exists():
            arguments[place + 1] = str(bundled)
    cores = [] if any(map(_SETS_CORES.fullmatch, arguments)) else ["--cores", "all"]
    return [
        sys.executable,
        "-P",
        "-m",
        "snakemake",
        *cores,
        "--snakefile",
        str(snakefile()),
        *arguments,
    ]


def main(arguments: Sequence[str]) -> NoReturn:
    if not {"-d", "--directory"}.intersection(arguments):
        require_writable([".snakemake/log"])
    os.execv(sys.executable, snakemake_command(arguments))
