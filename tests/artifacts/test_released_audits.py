"""format_4_audits/ has audits, tries and monitors as that release left them. Never remake it."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from gibbscert.base import hdf5
from gibbscert.base.files import read_json
from gibbscert.cli.main import main
from gibbscert.config.resolve import resolve
from gibbscert.config.schema import Conv, Experiment, Loss, Model
from gibbscert.report.page import render
from gibbscert.run.tries import Attempt, identifying

STORED = Path(__file__).with_name("format_4_audits")
AUDITS = ["threshold", "precision", "sets", "groups", "upper_case", "regression", "logits"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The exit status and the output of a command in a copy of the folder."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))
    return lambda words: (main(words.split()), "".join(capsys.readouterr()))


def seen(folder):
    [file] = Path(folder, "monitor").glob("*.h5")
    return hdf5.read(file, "monitor").meta["tracks"][0]["seen"]


@pytest.mark.parametrize("name", AUDITS)
def test_an_audit_verifies_against_its_table_and_is_shown(name, capsys):
    assert main(["verify", str(STORED / name)]) == 0 and "--table" not in capsys.readouterr().out
    assert "With probability" in render(
        {name: read_json(STORED / name / "certificate.json")}, {}, {}
    )


def test_a_network_with_a_threshold_verifies_and_only_what_ran_is_listed(run):
    status, printed = run("verify network")
    assert status == 0 and "hold-out network" in printed
    assert not any(word in printed for word in ("path", "chains", "draws", "encoder"))


@pytest.mark.parametrize(
    ("folder", "file", "before"),
    [("threshold", "batch.csv", 60), ("groups", "batch.csv", 30), ("network", "own_batch.csv", 40)],
)
def test_a_monitor_knows_what_it_counted(run, folder, file, before):
    for _ in range(2):
        assert "counted before" in run(f"monitor {folder} {file}")[1] and seen(folder) == before


def test_a_monitor_goes_on_from_its_evidence_and_its_ids(run):
    pd.concat([pd.read_csv("bad_batch.csv"), pd.read_csv("batch.csv")[:9]]).to_csv("both.csv")
    assert run("monitor threshold both.csv --id case_id")[0] == 1 and seen("threshold") == 120
    assert run("monitor alarmed batch.csv")[0] == 1 and seen("alarmed") == 120


def test_an_audit_is_the_first_try_and_its_alarm_outlives_it(run):
    assert "runs on these rows" not in run("audit screen.csv --group ward --out groups")[1]
    assert "2 different runs on these rows" in run("audit screen.csv --delta 0.1 --out alarmed")[1]
    status, printed = run("monitor alarmed batch.csv")
    assert status == 1 and "an alarm in bad_batch.csv" in printed


@pytest.mark.slow
def test_the_tries_of_certify_are_known_and_a_requirement_is_no_new_one(run):
    start = "certify own.csv --label outcome --positive ill --out network --cores 1"
    start += " --set model.hidden=[] holdout.steps=50 --sensitivity"
    assert run(f"{start} 0.7 --require error<=0.9")[0] == 0
    assert "2 different runs on these rows" in run(f"{start} 0.6")[1]


@pytest.mark.parametrize(
    ("keys", "released_id"),
    [
        ({}, "d7baab23442207d0"),
        ({"features": {"deskew": True}}, "67041129b69a82ee"),
        (
            {"model": {"conv": [{"filters": 3}, {}]}, "prior": {"learn": 0.5, "smooth": 1}},
            "9da6fe309944c05d",
        ),
        ({"model": {"conv": {}}}, "a18fc48ae3bb07b5"),
        (
            {
                "model": {"periodic": {}, "hidden": [3]},
                "hmc": {"draws": {"default": 5, 1.0: 9}},
                "lambda": 0.5,
            },
            "d99f79815a28f54f",
        ),
        ({"positive": "ill", "sensitivity": 0.9, "by": ["ward"]}, "00a8116d7b0bdb4d"),
    ],
)
def test_a_config_key_that_was_added_since_makes_no_new_try(keys, released_id):
    run = resolve({"experiments": {"t": {"data": {"train": "t.csv"}, **keys}}}).run("t")
    assert Attempt.of_run(STORED, run, [], "rows").own.id == released_id


def test_a_later_key_counts_in_any_section_unless_it_is_at_its_default():
    class LaterConv(Conv):
        dilation: int = 1

    class LaterModel(Model):
        conv: list[LaterConv] | None = None

    class Later(Experiment):
        model: LaterModel = LaterModel()
        against: str | None = None
        calibration: Loss = Loss()

    keys = {"data": {"train": "t.csv"}, "model": {"conv": [{}]}}
    today = identifying(Experiment(**keys))
    for later in ({}, {"against": None, "calibration": {"floor": "hard"}}):
        assert identifying(Later(**keys | later)) == today
    for later in (
        {"against": "old"},
        {"calibration": {"floor": "soft"}},
        {"model": {"conv": [{"dilation": 2}]}},
    ):
        assert identifying(Later(**keys | later)) != today


@pytest.mark.parametrize("typed", ["90%", ">0.9"])
def test_a_level_that_was_taken_for_a_prediction_is_monitored_as_that(run, typed):
    file = Path("alarmed/certificate.json")
    certificate = read_json(file)
    certificate["provenance"]["config"] |= {"abstain": typed, "score": ["risk"]}
    file.write_text(json.dumps(certificate))
    before = seen("alarmed")
    assert "counted before" in run("monitor alarmed bad_batch.csv")[1]
    assert seen("alarmed") == before
