"""Run `gibbscert certify`, which trains a model on one table and certifies it."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from gibbscert.auditing.requirements import passes
from gibbscert.base import events
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import write_text
from gibbscert.base.user_files import (
    is_artifact,
    is_nonempty_file,
    replacing_in_place,
    would_overwrite_user_file,
)
from gibbscert.certificate.folders import LATEST
from gibbscert.certificate.schema import delivered_by, read_certificate
from gibbscert.cli.bars import Bars
from gibbscert.cli.configuration import class_list, read_file, read_pairs
from gibbscert.config.delivery import COMMAND
from gibbscert.config.guarantees import Asked
from gibbscert.config.resolve import Run, merged, resolve
from gibbscert.config.values import Section
from gibbscert.data.dataset import Dataset
from gibbscert.jobs.file_digests import change_times
from gibbscert.jobs.job import Job
from gibbscert.methods.holdout.spec import HELD_OUT
from gibbscert.methods.shared import own_data
from gibbscert.methods.shared.own_files import load_own
from gibbscert.methods.shared.spec import Data, prior_settings
from gibbscert.report.summary import summary
from gibbscert.report.wording import printable
from gibbscert.run import handover, one_report, ownership, tries
from gibbscert.run.pipeline import Pipeline
from gibbscert.run.requests import NAME, CertifyRequest, RowSource, carried_out, config_of

CONFIG, PAGE = ownership.COMMANDS_CONFIG, "results/report.html"
_ADDED_KEYS = ("compared", "tries")  # the config keys that earlier runs in the folder may add
# The results that are copied to the top of --out: each copy's name, and where its original lies.
COPIED_TO_TOP = {
    "network.h5": "results/model/{method}/network.h5",
    "report.html": PAGE,
    "certificate.json": "results/model/certificate.json",
}


def _config(given: Namespace) -> dict[str, Any]:
    """Return the config that the options describe. Options override --set, and that --settings."""
    keys = ("label", "group", "drop", "categorical", "decimal", "encoding", "sheet", "header")
    data = {key: getattr(given, key) for key in (*keys, "test", "text")}
    data |= {"train": given.table, "classes": class_list(given.classes)}
    data |= {key: getattr(given, key) or None for key in ("unique", "independent")}
    encoder = {"kind": "encoder", **({"name": given.encoder} if given.encoder else {})}
    flags = {
        "data": {key: value for key, value in data.items() if value not in (None, [], "")},
        **({"anneal": {"steps": given.steps}} if given.steps is not None else {}),
        **({"prior": {"learn": given.learn_prior}} if given.learn_prior is not None else {}),
        **({"features": encoder} if given.encoder is not None else {}),
        **{key: value for key in ("deliver", "balance") if (value := getattr(given, key))},
        **{
            k: v
            for k in Asked.model_fields
            if (v := getattr(given, k)) not in (None, []) and v is not False
        },
    }
    experiment = merged(
        read_file(given.settings) if given.settings else {}, *read_pairs(given.set), flags
    )
    for key in ("train", "test"):  # make them absolute, since the config is kept elsewhere
        if file := experiment["data"].get(key):
            experiment["data"][key] = str(Path(str(file)).resolve())
    features = experiment.get("features")
    if isinstance(features, dict) and Path(name := str(features.get("name"))).is_dir():
        features["name"] = str(Path(name).resolve())
    if named := [name for each in given.methods for name in each.split(",")]:
        experiment["methods"] = list(dict.fromkeys(named))
    return config_of(COMMAND, experiment, given.seed, given.delta, given.device)


class _TableRows(RowSource):
    """Reads the rows from the files that the config names."""

    def __init__(self, out: Path) -> None:
        self._out = out

    def read(self, run: Run) -> Dataset:
        """Return the rows, and note when their files last changed, which `write` checks."""
        experiment = run.experiment
        self._files = experiment.data.train, experiment.data.test
        self._as_read = change_times(*self._files)
        return load_own(
            experiment.data, run.seed, experiment.task, as_given=experiment.rows_as_given
        )

    def identity(self, run: Run, dataset: Dataset) -> Any:
        return [dataset.marks[0], prior_settings(run, []).files]

    def _announce(self, run: Run, dataset: Dataset) -> None:
        """Print how many rows are being certified, and in which folder."""
        start = f"Certifying {len(dataset.y)} {'groups' if dataset.group else 'rows'}"
        start += f" in {len(dataset.classes)} classes" if dataset.classes else ""
        if share := run.experiment.prior.learn:
            start += f", of which {100 * share:g}% only train the prior"
        print(printable(f"{start}; working in {self._out}."), file=sys.stderr, flush=True)

    def write(self, pipeline: Pipeline, dataset: Dataset) -> None:
        """Store the rows and their files' digests. Stop if a file has changed since it was read."""

        def script(job: Job[Section, Data.Settings]) -> None:
            if change_times(*self._files) != self._as_read:
                raise GibbscertError("The data changed while it was read. Run the command again.")
            own_data.write(job, dataset)

        self._announce(pipeline.run, dataset)
        pipeline.do(pipeline.stage_for(Data.at()), script)


def _is_our_config(file: Path) -> bool:
    """Return whether the file is exactly as this command writes it, and so was not typed."""
    try:
        read_file(file)  # checks its size before it is parsed in full
    except GibbscertError:
        return False
    config = yaml.safe_load(file.read_bytes()) or {}
    ours = list(config) == ["seed", "delta", "device", "run", "experiments"]
    return ours and yaml.safe_dump(config, sort_keys=False).encode() == file.read_bytes()


@dataclass
class _CommandFolder:
    """Manages --out: a working folder of the workflow, with the main results copied to its top."""

    path: Path
    config: dict[str, Any]
    copied_to_top: list[str] = field(default_factory=list)  # the names of the copies at the top

    def require_safe_to_overwrite(self, run: Run) -> None:
        """Raise an error if --out has a file that would be overwritten, and is not from `certify`.

        A folder that `certify` wrote has a gibbscert.yaml. Without one, any file with an output's
        name is taken to be the user's. With one, each output is recognised by its content.
        `run` is part of the `ResultFolder` interface, and is not needed here.
        """
        folder = self.path
        advice, report = "Use another --out, or move it away.", folder / "report.html"
        held_out_file = folder / HELD_OUT
        if is_nonempty_file(held_out_file) and not (
            is_artifact(held_out_file) and (folder / CONFIG).exists()
        ):
            raise would_overwrite_user_file(held_out_file, advice)
        if not (folder / CONFIG).exists():
            for name in (*COPIED_TO_TOP, "results", "config/config.yaml"):
                if (folder / name).exists():
                    raise GibbscertError(
                        f"{folder / name} is not from `gibbscert certify`. Use another --out."
                    )
        elif not _is_our_config(folder / CONFIG):
            raise would_overwrite_user_file(folder / CONFIG, advice)
        ownership.require_artifacts(
            folder, ["network.h5", "certificate.json", tries.EARLIER_RUNS_FILE], advice
        )
        if is_nonempty_file(report) and b"<title>Risk certificate:" not in report.read_bytes():
            raise would_overwrite_user_file(report, advice)

    def _write_config(self, run: Run) -> None:
        """Write the config, with the keys that the folder's earlier runs have added to it."""
        added = {k: v for k, v in run.experiment.as_json().items() if k in _ADDED_KEYS and v}
        config = merged(self.config, {"experiments": {NAME: added}})
        with replacing_in_place(self.path / CONFIG) as file:
            file.write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")

    def _copy_results_to_top(self, run: Run) -> None:
        """Write the report, and copy the main results to the top of the folder."""
        folder = self.path
        write_text(folder / PAGE, one_report.page_of(run, NAME, folder / LATEST))
        method = delivered_by(read_certificate(folder / COPIED_TO_TOP["certificate.json"]))
        sources = {
            name: folder / file.format(method=method) for name, file in COPIED_TO_TOP.items()
        }
        if "holdout" in run.experiment.methods:
            sources = {HELD_OUT: folder / LATEST / "holdout" / HELD_OUT, **sources}
        handover.replace_results(
            folder, {name: file.read_bytes() for name, file in sources.items()}
        )
        if HELD_OUT not in sources and is_artifact(folder / HELD_OUT):
            (folder / HELD_OUT).unlink()
        self.copied_to_top = list(reversed(sources))

    @contextmanager
    def replacing(self, run: Run) -> Iterator[Path]:
        self._write_config(run)
        handover.keep_earlier(self.path)
        yield self.path / LATEST
        self._copy_results_to_top(run)


def _warn(text: str) -> None:
    print(f"Warning: {text}", file=sys.stderr)


def main(given: Namespace) -> int:
    """Certify the table and print a summary. Return 1 if a requirement or target fails, else 0."""
    config, out = _config(given), given.out
    run = resolve(config).run(NAME)
    if out.exists() and not out.is_dir():
        raise GibbscertError(f"--out {out} is a file. Name a folder.")
    if out.resolve().is_relative_to(given.table.resolve()):
        raise GibbscertError(f"--out {out} lies inside the data. Name a folder outside it.")
    cores = given.cores or len(os.sched_getaffinity(0))
    options = {"cached": True, "cores": cores, "device": given.device}
    folder = _CommandFolder(out, config)
    request = CertifyRequest(run, _TableRows(out), folder, options)
    with Bars() as bars, events.listening(bars.show), carried_out(request, _warn) as certificate:
        findings = summary(certificate)
    print(f"{findings}\n\nIn {out}: {', '.join(folder.copied_to_top)}")
    if "held_out.csv" in folder.copied_to_top:
        print("held_out.csv says which rows of your table were held out, by their numbers.")
    return 0 if passes(certificate) else 1
