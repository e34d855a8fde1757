"""The published tables are those of the recorded certificates, and those are of today's presets."""

import re

import pytest

from benchmarks import recorded, records, sweeps
from gibbscert.base.files import read_json
from gibbscert.certificate import sums
from gibbscert.certificate.findings import Findings
from gibbscert.cli.configuration import read_file
from gibbscert.config.resolve import merged, resolve
from gibbscert.config.schema import THESIS
from gibbscert.jobs.checkpoints import Checkpoint
from gibbscert.methods.verification.evidence import parsed
from gibbscert.methods.verification.verify import limits_of
from tests.support import ROOT


@pytest.mark.parametrize("page", recorded.PAGES, ids=lambda page: page.stem)
def test_the_tables_have_not_drifted(page):
    text = page.read_text("utf-8")
    assert recorded.with_tables(text) == text, "run `python -m benchmarks.recorded`"
    edited = re.sub(r"(<!-- recorded: \S+ -->\n)", r"\g<1>0", text, count=1)
    assert recorded.with_tables(edited) == text != edited


def test_every_table_is_shown_once():
    pages = "".join(page.read_text("utf-8") for page in recorded.PAGES)
    marks = re.findall(r"^<!-- recorded: (\S+) -->$", pages, flags=re.M)
    assert sorted(marks) == sorted(2 * list(recorded.tables()))


@pytest.mark.parametrize("name", [*THESIS, *records.NAMES])
def test_a_recorded_certificate_is_of_the_default_config_and_adds_up(name):
    certificate, findings = parsed(recorded.FOLDER / name / "certificate.json"), Findings()
    provenance, config = certificate["provenance"], {}
    if name in records.NAMES:
        config = read_file(ROOT / "config" / "records.yaml")
    run = resolve(config).run(certificate["experiment"])
    assert (provenance["seed"], certificate["delta"]) == (run.seed, run.delta)
    today = run.experiment.as_json()
    if name in records.NAMES:  # the tables pay what the kept run did not
        assert records.bound_in_full(certificate) >= certificate["certificates"][0]["value"]
        today["candidates"] = provenance["config"]["candidates"]
    if "gibbs" not in today["methods"]:
        today["betas"] = provenance["config"]["betas"]
    assert merged(today, provenance["config"]) == today
    sums.check_claims(certificate, findings, name, limits_of)
    assert findings.lines() == []


@pytest.mark.parametrize("name", sweeps.recorded_names())
def test_a_recorded_sweep_is_the_built_in_one(name):
    kept, today = read_json(sweeps.FOLDER / f"{name}.json"), resolve({}).sweeps[name].as_json()
    kept["values"] = [row["value"] for row in kept["rows"]]
    assert {"grid": {}, "seeds": 1} | {key: kept[key] for key in today.keys() & kept} == today


def test_the_cost_of_a_job_includes_every_run_that_it_went_on_from(tmp_path, monkeypatch, capsys):
    for seconds in (100, 20, 3):
        monkeypatch.setattr("time.process_time", lambda: 0.0)  # a new process
        checkpoint = Checkpoint(tmp_path / "checkpoint", "the same job")
        checkpoint.restore()
        monkeypatch.setattr("time.process_time", lambda now=seconds: now)
        checkpoint.save(lambda: ({}, {}))
        log = capsys.readouterr().err
    assert recorded.cost_of(log) is None
    log += "Done in 4.0 s (3.0 s of CPU), peak memory 50 MB.\n"
    assert recorded.cost_of(log) == {"cpu_seconds": 123, "megabytes": 50}
