"""`gibbscert certify`: the workflow's stages on one table, and the files that it hands over."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from gibbscert.auditing.requirements import passes
from gibbscert.base import events
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import write_text
from gibbscert.base.user_files import (
    holds_something,
    is_artifact,
    not_ours,
    replacing_in_place,
)
from gibbscert.certificate.folders import LATEST
from gibbscert.certificate.schema import delivered_by, read_certificate
from gibbscert.certificate.tries import tries_warnings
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
from gibbscert.run.requests import (
    CHARGED,
    changes_delivery,
    require_classes,
    with_delivery,
)

CONFIG, PAGE = ownership.COMMANDS_CONFIG, "results/report.html"
HANDED_OVER = {
    "network.h5": "results/model/{method}/network.h5",
    "report.html": PAGE,
    "certificate.json": "results/model/certificate.json",
}


def _config(given: Namespace) -> dict[str, Any]:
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
    for key in ("train", "test"):  # the config is kept in another folder
        if file := experiment["data"].get(key):
            experiment["data"][key] = str(Path(str(file)).resolve())
    features = experiment.get("features")
    if isinstance(features, dict) and Path(name := str(features.get("name"))).is_dir():
        features["name"] = str(Path(name).resolve())
    if named := [name for each in given.methods for name in each.split(",")]:
        experiment["methods"] = list(dict.fromkeys(named))
    experiment = with_delivery(COMMAND, experiment)
    top = {key: getattr(given, key) for key in ("seed", "delta", "device")}
    return {**top, "run": ["model"], "experiments": {"model": experiment}}


def _compute(
    folder: Path, run: Run, parsed: list[Dataset], given: Namespace, unchanged: Callable[[], bool]
) -> None:
    """The rows are taken out of `parsed`, so that no job inherits them. Their files' digests are
    taken now, so those must be `unchanged` since they were parsed."""

    def write_rows(job: Job[Section, Data.Settings]) -> None:
        if not unchanged():
            raise GibbscertError("The data changed while it was read. Run the command again.")
        own_data.write(job, parsed[0])

    cores = given.cores or len(os.sched_getaffinity(0))
    pipeline = Pipeline(
        run, "model", folder / LATEST, cached=True, cores=cores, device=given.device
    )
    pipeline.do(pipeline.stage_for(Data.at()), write_rows)
    parsed.clear()

    with Bars() as bars, events.listening(bars.show):
        pipeline.certificate()
    write_text(folder / PAGE, one_report.page_of(run, "model", folder / LATEST))


def _is_our_config(file: Path) -> bool:
    """It is as `_write_config` would write it, which a file that somebody typed is not."""
    try:
        read_file(file)  # within the limits
    except GibbscertError:
        return False
    config = yaml.safe_load(file.read_bytes()) or {}
    ours = list(config) == ["seed", "delta", "device", "run", "experiments"]
    return ours and yaml.safe_dump(config, sort_keys=False).encode() == file.read_bytes()


def _require_ours(folder: Path) -> None:
    mend, report = "Use another --out, or move it away.", folder / "report.html"
    listing = folder / HELD_OUT
    if holds_something(listing) and not (is_artifact(listing) and (folder / CONFIG).exists()):
        raise not_ours(listing, mend)
    if not (folder / CONFIG).exists():
        for name in (*HANDED_OVER, "results", "config/config.yaml"):
            if (folder / name).exists():
                raise GibbscertError(
                    f"{folder / name} is not from `gibbscert certify`. Use another --out."
                )
    elif not _is_our_config(folder / CONFIG):
        raise not_ours(folder / CONFIG, mend)
    ownership.require_artifacts(folder, ["network.h5", "certificate.json", tries.RECORD], mend)
    if holds_something(report) and b"<title>Risk certificate:" not in report.read_bytes():
        raise not_ours(report, mend)


def _write_config(folder: Path, config: dict[str, Any]) -> None:
    with replacing_in_place(folder / CONFIG) as file:
        file.write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")


def _parse(run: Run) -> Dataset:
    """Before any result is touched, so that a fault in the file costs nothing."""
    data = run.experiment.data
    rows = load_own(data, run.seed, run.experiment.task, as_given=run.experiment.rows_as_given)
    require_classes(run.experiment, rows.classes)
    return rows


def _announce(rows: Dataset, run: Run, folder: Path) -> None:
    start = f"Certifying {len(rows.y)} {'groups' if rows.group else 'rows'}"
    start += f" in {len(rows.classes)} classes" if rows.classes else ""
    if share := run.experiment.prior.learn:
        start += f", less the {100 * share:g}% that the prior is learnt from"
    print(printable(f"{start}; working in {folder}."), file=sys.stderr, flush=True)


def main(given: Namespace) -> int:
    config, folder = _config(given), given.out
    run = resolve(config).run("model")
    if folder.exists() and not folder.is_dir():
        raise GibbscertError(f"--out {folder} is a file. Name a folder.")
    if folder.resolve().is_relative_to(given.table.resolve()):
        raise GibbscertError(f"--out {folder} lies inside the data. Name a folder outside it.")
    _require_ours(folder)
    with ownership.owning(folder):
        files = run.experiment.data.train, run.experiment.data.test
        as_read = change_times(*files)
        parsed = [_parse(run)]
        marks = parsed[0].marks
        if run.experiment.deliver != "best" and changes_delivery(folder, run.experiment.deliver):
            print(CHARGED, file=sys.stderr)
            config["experiments"]["model"]["compared"] = True
            run = resolve(config).run("model")
        attempt = tries.Attempt.of_run(
            folder, run, marks, [marks[0], prior_settings(run, []).files]
        )
        if earlier := [each.as_json() for each in attempt.tries()]:
            config["experiments"]["model"]["tries"] = earlier
            run = resolve(config).run("model")
        for warning in tries_warnings(run.experiment.as_json()):
            print(f"Warning: {warning}", file=sys.stderr)
        _write_config(folder, config)
        handover.keep_earlier(folder)
        _announce(parsed[0], run, folder)
        _compute(folder, run, parsed, given, lambda: change_times(*files) == as_read)
        certificate = read_certificate(folder / HANDED_OVER["certificate.json"])
        method = delivered_by(certificate)
        attempt.record()
        sources = {name: folder / file.format(method=method) for name, file in HANDED_OVER.items()}
        if "holdout" in certificate["methods"]:
            sources = {HELD_OUT: folder / LATEST / "holdout" / HELD_OUT, **sources}
        handover.hand_over(folder, {name: file.read_bytes() for name, file in sources.items()})
        if HELD_OUT not in sources and is_artifact(folder / HELD_OUT):
            (folder / HELD_OUT).unlink()
        print(summary(certificate))
    print(f"\nIn {folder}: {', '.join(reversed(sources))}")
    return 0 if passes(certificate) else 1
