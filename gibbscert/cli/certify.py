"""`gibbscert certify`: the workflow on one table, with the output folder as its working folder."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from gibbscert.api.guaranteed import passes, verdicts
from gibbscert.artifacts import hdf5
from gibbscert.artifacts.certificate import delivered_by, read_certificate
from gibbscert.artifacts.files import remove_leftovers
from gibbscert.artifacts.user_files import (
    holds_something,
    is_artifact,
    not_ours,
    replacing_in_place,
)
from gibbscert.base.errors import GibbscertError, StaleInputError
from gibbscert.cli.configuration import class_list, read_file, read_pairs
from gibbscert.cli.listening import run_and_listen
from gibbscert.cli.run import snakemake_command
from gibbscert.config.guarantees import Asked
from gibbscert.config.methods import WITH_NETWORK
from gibbscert.config.resolve import Run, merged, resolve
from gibbscert.data.dataset import Dataset
from gibbscert.guarantees.requirements import requirements
from gibbscert.methods.holdout.spec import HELD_OUT
from gibbscert.orchestration import handover, ownership, tries
from gibbscert.orchestration.pipeline import Pipeline
from gibbscert.orchestration.requests import (
    CHARGED,
    answers,
    changes_delivery,
    remove_other_certificates,
    require_classes,
    with_methods,
)
from gibbscert.report.summary import summary
from gibbscert.report.wording import printable
from gibbscert.runtime.file_digests import change_times
from gibbscert.stages import own_data
from gibbscert.stages.caveats import tries_warnings
from gibbscert.stages.own_files import load_own
from gibbscert.stages.spec import Data, prior_settings

CONFIG, TARGET = ownership.COMMANDS_CONFIG, "results/report.html"
HANDED_OVER = {
    "network.h5": "results/model/{method}/network.h5",
    "report.html": TARGET,
    "certificate.json": "results/model/certificate.json",
}
PARSED = ".gibbscert.parsed.h5"  # in the folder, until the workflow takes it as data.h5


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
    for key in ("train", "test"):  # the workflow runs in another folder
        if file := experiment["data"].get(key):
            experiment["data"][key] = str(Path(str(file)).resolve())
    features = experiment.get("features")
    if isinstance(features, dict) and Path(name := str(features.get("name"))).is_dir():
        features["name"] = str(Path(name).resolve())
    if named := [name for each in given.methods for name in each.split(",")]:
        experiment["methods"] = named
    if experiment["data"].get("group"):  # for the mean error per group
        experiment.setdefault("deliver", "holdout")
    experiment = with_methods(experiment, WITH_NETWORK)
    top = {key: getattr(given, key) for key in ("seed", "delta", "device")}
    return {**top, "run": ["model"], "experiments": {"model": experiment}}


def _run_workflow(folder: Path, flags: Sequence[str], lock: Sequence[int]) -> None:
    command = snakemake_command([TARGET, *flags, "--configfile", CONFIG])
    environment = {
        "GIBBSCERT_FACTORIES": str(Path.cwd()),  # where a model.factory is looked up
        own_data.PARSED: str(folder.absolute() / PARSED),
        "PYTHONIOENCODING": "utf-8",
    }
    run_and_listen(command, environment, cwd=folder, pass_fds=lock)


def _answers(folder: Path, run: Run) -> bool:
    """Whether the results are those of this request, and all of one piece."""
    results = folder / "results" / "model"
    certificate: Any = read_certificate(results / "certificate.json")
    method = str(delivered_by(certificate))
    network = hdf5.read(results / method / "network.h5", "network")
    certified = certificate["methods"][method]["network_digest"]
    same = hdf5.content_digest(network.arrays, network.meta) == certified
    return same and answers(results, run, "model")


def _compute(folder: Path, run: Run, cores: str, lock: Sequence[int]) -> None:
    """Snakemake trusts a file that it has no record of, so its results get a second look."""
    flags = ["--cores", cores, "--rerun-incomplete"]
    if (folder / ".snakemake" / "metadata").is_dir():
        with suppress(StaleInputError):
            _run_workflow(folder, flags, lock)
            if _answers(folder, run):
                return
        print("The results here were made for another request; computing anew.", file=sys.stderr)
    _run_workflow(folder, [*flags, "--forceall"], lock)
    if not _answers(folder, run):
        raise GibbscertError(
            f"The data or the files in {folder} changed during the run, so nothing is handed over. "
            "Run the command again."
        )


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


def _parse(run: Run, folder: Path) -> Dataset:
    """Here, so that a fault in the file shows at once. The workflow's job takes the result over."""
    data, pipeline = run.experiment.data, Pipeline(run, "model", folder)
    before = change_times(data.train, data.test)
    rows = load_own(data, run.seed, run.experiment.task, as_given=run.experiment.rows_as_given)
    require_classes(run.experiment, rows.classes)
    job = pipeline.job(pipeline.graph.stage_for(Data.at()))  # with the files' digests
    if change_times(data.train, data.test) == before:
        remove_leftovers(folder / PARSED)
        own_data.write(replace(job, outputs=[folder / PARSED]), rows)
    return rows


def main(given: Namespace) -> int:
    config, folder = _config(given), given.out
    run = resolve(config).run("model")
    required = requirements(given.require, run.experiment, grouped=bool(run.experiment.data.group))
    if folder.exists() and not folder.is_dir():
        raise GibbscertError(f"--out {folder} is a file. Name a folder.")
    if folder.resolve().is_relative_to(given.table.resolve()):
        raise GibbscertError(f"--out {folder} lies inside the data. Name a folder outside it.")
    _require_ours(folder)
    with ownership.owning(folder) as lock, ExitStack() as stack:
        stack.callback((folder / PARSED).unlink, missing_ok=True)
        rows = _parse(run, folder)
        if run.experiment.deliver != "best" and changes_delivery(folder, run.experiment.deliver):
            print(CHARGED, file=sys.stderr)
            config["experiments"]["model"]["compared"] = True
            run = resolve(config).run("model")
        attempt = tries.Attempt(
            folder, run, rows.marks, [rows.marks[0], prior_settings(run, []).files]
        )
        if earlier := [each.as_json() for each in attempt.tries()]:
            config["experiments"]["model"]["tries"] = earlier
            run = resolve(config).run("model")
        for warning in tries_warnings(run.experiment.as_json()):
            print(f"Warning: {warning}", file=sys.stderr)
        _write_config(folder, config)
        handover.keep_earlier(folder)
        units = "groups" if rows.group else "rows"
        start = f"Certifying {len(rows.y)} {units}"
        start += f" in {len(rows.classes)} classes" if rows.classes else ""
        if share := run.experiment.prior.learn:
            start += f", less the {100 * share:g}% that the prior is learnt from"
        print(printable(f"{start}; working in {folder}."), file=sys.stderr, flush=True)
        del rows
        _compute(folder, run, given.cores, lock)
        remove_other_certificates(folder / "results" / "model", run)
        certificate = read_certificate(folder / HANDED_OVER["certificate.json"])
        method = delivered_by(certificate)
        attempt.record()
        sources = {name: folder / file.format(method=method) for name, file in HANDED_OVER.items()}
        if "holdout" in certificate["methods"]:
            sources = {HELD_OUT: folder / "results" / "model" / "holdout" / HELD_OUT, **sources}
        handover.hand_over(folder, {name: file.read_bytes() for name, file in sources.items()})
        if HELD_OUT not in sources and is_artifact(folder / HELD_OUT):
            (folder / HELD_OUT).unlink()
        print(summary(certificate), *verdicts(certificate, required), sep="\n")
    print(f"\nIn {folder}: {', '.join(reversed(sources))}")
    return 0 if passes(certificate, required) else 1
