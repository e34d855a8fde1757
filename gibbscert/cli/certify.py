"""`gibbscert certify`: the workflow on one table, with the output folder as its working folder."""

import os
import re
import shutil
import subprocess
import sys
from argparse import Namespace
from collections import deque
from pathlib import Path
from typing import Any

import yaml

from gibbscert.artifacts.files import read_json, replacing, write_text
from gibbscert.cli.configuration import read_file, read_pairs
from gibbscert.cli.run import snakemake_command
from gibbscert.config import slices
from gibbscert.config.resolve import merged, resolve
from gibbscert.data.own import load_own
from gibbscert.errors import GibbscertError
from gibbscert.report.summary import summary
from gibbscert.report.wording import printable

CONFIG = "gibbscert.yaml"
HANDED_OVER = {
    "network.h5": "results/model/annealed/network.h5",
    "report.html": "results/report.html",
    "certificate.json": "results/model/certificate.json",
}
_FOR_USERS = re.compile(r"results/\S+: \d+/\d+ |Continuing from|Not using the|Out of memory")


def _config(given: Namespace) -> dict[str, Any]:
    data = {
        key: getattr(given, key) for key in ("label", "drop", "categorical", "decimal", "encoding")
    }
    data |= {"train": given.table, "test": given.test}
    flags = {
        "data": {key: value for key, value in data.items() if value},
        **({"anneal": {"steps": given.steps}} if given.steps is not None else {}),
    }
    experiment = merged(
        read_file(given.settings) if given.settings else {}, *read_pairs(given.set), flags
    )
    for key in ("train", "test"):  # the workflow runs in another folder
        if file := experiment["data"].get(key):
            experiment["data"][key] = str(Path(str(file)).resolve())
    asked = [name for each in given.methods for name in each.split(",")] or experiment.get(
        "methods", []
    )
    experiment["methods"] = list(
        dict.fromkeys(["annealed", *([asked] if isinstance(asked, str) else asked)])
    )
    top = {key: getattr(given, key) for key in ("seed", "delta", "device")}
    return {**top, "run": ["model"], "experiments": {"model": experiment}}


def _run_workflow(folder: Path, cores: str) -> None:
    """Pass on the jobs' progress, and keep Snakemake's own lines for when it fails."""
    command = snakemake_command(["results/report.html", "--cores", cores, "--configfile", CONFIG])
    if not (folder / ".snakemake" / "metadata").is_dir():
        command.append("--forceall")  # nothing says which settings made any results that are here
    # A model.factory is looked up in the folder that the command was typed in.
    environment = {
        **os.environ,
        "GIBBSCERT_FACTORIES": str(Path.cwd()),
        "PYTHONIOENCODING": "utf-8",
    }
    tail: deque[str] = deque(maxlen=40)
    errors = []
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        assert process.stdout is not None
        for line in (raw.decode(errors="replace") for raw in process.stdout):
            tail.append(line)
            if line.startswith("Error: "):
                errors.append(line.removeprefix("Error: ").strip())
            elif _FOR_USERS.match(line):
                print(line, end="", file=sys.stderr, flush=True)
    if process.returncode:
        raise GibbscertError(errors[0] if errors else f"The workflow failed:\n{''.join(tail)}")


def main(given: Namespace) -> int:
    config, folder = _config(given), given.out
    run = resolve(config).run("model")
    rows = load_own(slices.data(run)["data"], run.seed)  # a fault in the file shows at once
    if folder.exists() and not folder.is_dir():
        raise GibbscertError(f"--out {folder} is a file. Name a folder.")
    if not (folder / CONFIG).exists():
        for name in (*HANDED_OVER, "results", "config/config.yaml"):
            if (folder / name).exists():
                raise GibbscertError(
                    f"{folder / name} is not from `gibbscert certify`. Use another --out."
                )
    text = yaml.safe_dump(config, sort_keys=False)
    if (folder / "certificate.json").exists() and (folder / CONFIG).read_text("utf-8") != text:
        print(
            "The settings have changed. Keeping the better of several runs voids the bound, unless "
            "--set candidates=N counts them all.",
            file=sys.stderr,
        )
    write_text(folder / CONFIG, text)
    start = f"Certifying {len(rows.y)} rows in {len(rows.classes)} classes; working in {folder}."
    print(printable(start), file=sys.stderr, flush=True)
    _run_workflow(folder, given.cores)
    for name, source in HANDED_OVER.items():
        with replacing(folder / name) as temporary:
            shutil.copyfile(folder / source, temporary)
    print(summary(read_json(folder / "certificate.json")))
    print(f"\nIn {folder}: {', '.join(reversed(HANDED_OVER))}")
    return 0
