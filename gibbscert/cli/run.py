"""`gibbscert run`: Snakemake on the bundled workflow, in the current folder."""

import json
import re
import sys
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from gibbscert.base.errors import GibbscertError, first_line
from gibbscert.cli.configuration import DEFAULT_FILE, read_file, read_pairs
from gibbscert.config.resolve import merged
from gibbscert.orchestration.folders import require_writable
from gibbscert.runtime import lifeline
from gibbscert.runtime.code_digests import BUNDLE


def snakefile() -> Path:
    return BUNDLE / "workflow" / "Snakefile"


def snakemake_command(arguments: Sequence[str]) -> list[str]:
    return [sys.executable, "-P", "-m", "snakemake", "--snakefile", str(snakefile()), *arguments]


def _with_bundled_profiles(arguments: Sequence[str]) -> list[str]:
    """They are known by name."""
    arguments = list(arguments)
    for place, flag in enumerate(arguments[:-1]):
        bundled = BUNDLE / "workflow" / "profiles" / arguments[place + 1]
        if flag == "--profile" and bundled.is_dir() and not Path(arguments[place + 1]).exists():
            arguments[place + 1] = str(bundled)
    return arguments


def _nested_pairs(pairs: Sequence[str]) -> list[str]:
    """Snakemake refuses `a.b=1`, and takes `a={"b": 1}`. Other pairs stay as they were typed."""
    tops = {pair: re.split("[.:=]", pair)[0] for pair in pairs}
    rewritten = {top for pair, top in tops.items() if not pair.startswith(f"{top}=")}
    values = merged({}, *read_pairs([pair for pair in pairs if tops[pair] in rewritten]))
    others = [pair for pair in pairs if tops[pair] not in rewritten]
    return [*others, *(f"{key}={json.dumps(value)}" for key, value in values.items())]


def _with_nested_keys(arguments: list[str]) -> list[str]:
    for place, flag in enumerate(arguments):
        before, after = arguments[:place], arguments[place + 1 :]
        if flag.startswith("--config="):
            [pair] = _nested_pairs([flag.removeprefix("--config=")])
            return [*before, f"--config={pair}", *after]
        if flag in ("--config", "-C"):
            pairs = list(takewhile(lambda each: each[:1] != "-", after))
            return [*before, flag, *_nested_pairs(pairs), *after[len(pairs) :]]
    return arguments


def main(arguments: Sequence[str]) -> int:
    """It takes all cores, unless a flag or a profile says otherwise."""
    from snakemake.cli import parse_args

    arguments = _with_nested_keys(_with_bundled_profiles(arguments))
    try:
        _, given = parse_args(["--snakefile", str(snakefile()), *arguments])
    except Exception as error:  # its parsers of values and profiles have no common type of error
        raise GibbscertError(f"Snakemake cannot read these options ({first_line(error)})") from None
    folder = Path(given.directory or ".")
    for file in filter(Path.is_file, (folder / DEFAULT_FILE, *map(Path, given.configfile or ()))):
        read_file(file)  # within the limits, which Snakemake's own reading lacks
    require_writable([str(folder / ".snakemake" / "log")])
    if given.cores is None and given.jobs is None:
        arguments = ["--cores", "all", "--snakefile", str(snakefile()), *arguments]
    return lifeline.supervise(snakemake_command(arguments))
