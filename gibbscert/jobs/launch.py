"""Run one stage as a process of the workflow."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import remove_leftovers
from gibbscert.base.imports import imported
from gibbscert.jobs import lifeline
from gibbscert.jobs.job import Job
from gibbscert.jobs.logs import logged


def _parser() -> argparse.ArgumentParser:
    """Return the parser of the options that the workflow passes to every stage."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("script", help="the stage's module; each of its inputs is one more option")
    parser.add_argument("--outputs", type=Path, nargs="+", required=True)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--settings", required=True, help="its slice of the config, as JSON")
    parser.add_argument("--code", required=True, help="the digest of its code")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--site", type=json.loads, default={}, help="device, data_dir and so on")
    return parser


def _job(
    run: Callable[..., None], given: argparse.Namespace, files: Sequence[str]
) -> Job[Any, Any]:
    """Return the job, with inputs and settings of the types that the stage's `run` asks for."""
    inputs, settings = get_args(get_type_hints(run)["job"])
    parser = argparse.ArgumentParser(given.script)
    for name, field in inputs.model_fields.items():
        parser.add_argument(f"--{name}", nargs="*" if get_origin(field.annotation) is list else "?")
    return Job(
        inputs=inputs(**vars(parser.parse_args(files))),
        outputs=given.outputs,
        settings=settings.model_validate_json(given.settings),
        code=given.code,
        threads=given.threads,
        **given.site,
    )


def main(arguments: Sequence[str]) -> int:
    """Run the stage that the arguments name. Return 0, or 2 for a known error and 1 for another."""
    given, files = _parser().parse_known_args(arguments)
    lifeline.watch()

    def work() -> None:
        for output in given.outputs:
            remove_leftovers(output)
        run = imported(given.script).run
        run(_job(run, given, files))

    if error := logged(work, given.log, sys.stderr):
        return 2 if isinstance(error, GibbscertError) else 1
    return 0
