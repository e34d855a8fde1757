"""Run `gibbscert run`, which starts Snakemake on the bundled workflow in the current folder."""

import json
import re
import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from gibbscert.base.errors import GibbscertError, first_line
from gibbscert.base.files import read_json
from gibbscert.cli.configuration import DEFAULT_FILE, read_file, read_pairs
from gibbscert.config.messages import validated
from gibbscert.config.resolve import merged
from gibbscert.config.schema import Study
from gibbscert.jobs import lifeline
from gibbscert.jobs.code_digests import BUNDLE
from gibbscert.report.wording import has_failed
from gibbscert.run.ownership import require_writable

_OF_EXPERIMENTS = {"all", "tables", "figures", "report", "thesis"}
_MAKES_NOTHING = re.compile(  # Snakemake's options that only show or tidy up
    r"(dryrun|(d3)?dag|(rule|file)graph|lint|(detailed_)?summary|unlock|list_\w+|delete_\w+)$"
)


def snakefile() -> Path:
    return BUNDLE / "workflow" / "Snakefile"


def snakemake_command(arguments: Sequence[str]) -> list[str]:
    return [sys.executable, "-P", "-m", "snakemake", "--snakefile", str(snakefile()), *arguments]


def _with_bundled_profiles(arguments: Sequence[str]) -> list[str]:
    """Return the arguments, with the name of a bundled profile replaced by its path."""
    arguments = list(arguments)
    for place, flag in enumerate(arguments[:-1]):
        bundled = BUNDLE / "workflow" / "profiles" / arguments[place + 1]
        if flag == "--profile" and bundled.is_dir() and not Path(arguments[place + 1]).exists():
            arguments[place + 1] = str(bundled)
    return arguments


def _nested_pairs(pairs: Sequence[str]) -> list[str]:
    """Return the pairs with `a.b=1`, which Snakemake refuses, rewritten as `a={"b": 1}`."""
    tops = {pair: re.split("[.:=]", pair)[0] for pair in pairs}
    rewritten = {top for pair, top in tops.items() if not pair.startswith(f"{top}=")}
    values = merged({}, *read_pairs([pair for pair in pairs if tops[pair] in rewritten]))
    others = [pair for pair in pairs if tops[pair] not in rewritten]
    return [*others, *(f"{key}={json.dumps(value)}" for key, value in values.items())]


def _with_nested_keys(arguments: list[str]) -> list[str]:
    """Return the arguments, with the dotted keys after --config rewritten for Snakemake."""
    for place, flag in enumerate(arguments):
        before, after = arguments[:place], arguments[place + 1 :]
        if flag.startswith("--config="):
            [pair] = _nested_pairs([flag.removeprefix("--config=")])
            return [*before, f"--config={pair}", *after]
        if flag in ("--config", "-C"):
            pairs = list(takewhile(lambda each: each[:1] != "-", after))
            return [*before, flag, *_nested_pairs(pairs), *after[len(pairs) :]]
    return arguments


def _failed(given: Namespace, folder: Path, configs: Sequence[Mapping[str, Any]]) -> list[Path]:
    """Return the certificates behind the targets that have not passed their requirements.

    Certificates from earlier runs count too, since Snakemake does not make them again.
    """
    names = [target for target in given.targets if "/" not in target]
    files = [Path(target) for target in given.targets if Path(target).name == "certificate.json"]
    if not given.targets or _OF_EXPERIMENTS.intersection(names):
        pairs = read_pairs([pair for pair in given.config or () if pair.startswith("run=")])
        run = merged({}, *configs, *pairs).get("run")
        selected = validated(Study, {} if run is None else {"run": run}).run
        files += [Path("results", name, "certificate.json") for name in selected]
    made = (folder / file for file in dict.fromkeys(files) if (folder / file).is_file())
    return [file for file in made if has_failed(read_json(file))]


def main(arguments: Sequence[str]) -> int:
    """Run Snakemake and return its exit status, or 1 if a requirement is not certified.

    A target such as a sensitivity counts as a requirement. All cores are used, unless an option or
    a profile says otherwise.
    """
    from snakemake.cli import parse_args

    arguments = _with_nested_keys(_with_bundled_profiles(arguments))
    try:
        _, given = parse_args(["--snakefile", str(snakefile()), *arguments])
    except Exception as error:  # its parsers of values and profiles have no common type of error
        raise GibbscertError(f"Snakemake cannot read these options ({first_line(error)})") from None
    folder = Path(given.directory or ".")
    files = filter(Path.is_file, (folder / DEFAULT_FILE, *map(Path, given.configfile or ())))
    configs = list(map(read_file, files))  # this checks their size, which Snakemake does not
    require_writable([str(folder / ".snakemake" / "log")])
    if given.cores is None and given.jobs is None:
        arguments = ["--cores", "all", "--snakefile", str(snakefile()), *arguments]
    status = lifeline.supervise(snakemake_command(arguments))
    if status or any(value for key, value in vars(given).items() if _MAKES_NOTHING.match(key)):
        return status
    for file in (failed := _failed(given, folder, configs)):
        print(f"{file}: NOT passed: a requirement or a target is not certified.", file=sys.stderr)
    return int(bool(failed))
