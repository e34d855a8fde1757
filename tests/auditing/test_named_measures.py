"""`--measure`: δ goes to the measures that are named, the targets and the requirements."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

import gibbscert
from gibbscert.base.files import read_json
from gibbscert.cli.main import main


def table(found, missed, false_alarms, cleared, start=0):
    counts = [found, missed, false_alarms, cleared]
    rows = pd.DataFrame(
        {
            "label": np.repeat(["ill", "ill", "well", "well"], counts),
            "prediction": np.repeat(["ill", "well", "ill", "well"], counts),
        }
    ).sample(frac=1, random_state=0)
    place = np.arange(len(rows))
    return rows.assign(site=np.where(place % 2, "north", "south"), size=start + place * 7919 % 1009)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Return a function that runs a command, and gives its status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    table(33, 5, 10, 252).to_csv("t.csv", index=False)
    return lambda command: (main(command.split()), "".join(capsys.readouterr()))


@pytest.fixture
def stated(run, tmp_path):
    """Return a function that audits into a new folder, verifies that, and gives its statements."""

    def audited(flags, file="t.csv"):
        out = f"out{len(list(tmp_path.glob('out*')))}"
        status, printed = run(f"audit {file} --out {out} {flags}")
        assert status in (0, 1), printed
        status, printed = run(f"verify {out}")
        assert status == 0, printed
        return read_json(tmp_path / out / "certificate.json")["statements"]

    return audited


def shares(statements):
    found = {}
    for each in statements:
        name = "subgroup_" * ("column" in each) + each["measure"]
        found[name] = found.get(name, 0) + each["delta"] / 0.05
    return pytest.approx(found)


def test_one_measure_has_the_whole_delta(stated):
    [only] = stated("--positive ill --measure Recall")
    assert only["measure"] == "sensitivity"
    assert only["value"] == pytest.approx(beta.ppf(0.05, 33, 6), abs=1e-9)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--measure recall --require precision>=0.5", {"sensitivity": 0.5, "precision": 0.5}),
        ("--measure recall --by site", {"sensitivity": 0.5, "subgroup_sensitivity": 0.5}),
        ("--measure balanced", {"class_error": 1, "balanced_error": 0}),
        (
            "--measure class_error --by site --require subgroup_error<=0.5",
            {"class_error": 0.5, "subgroup_error": 0.5},
        ),
    ],
)
def test_delta_goes_to_what_was_asked_for(stated, flags, expected):
    assert shares(stated(f"--positive ill {flags}")) == expected


def test_a_requirement_on_the_classes_can_pass_beside_a_positive_class(run):
    assert run("audit t.csv --positive ill --require class_error<=0.4")[0] == 0
    assert run("audit t.csv --positive ill --require balanced<=0.3")[0] == 0
    assert run("audit t.csv --positive ill --require class_error<=0.2")[0] == 1


@pytest.mark.parametrize(
    ("again", "tries"),
    [
        ("--measure precision sensitivity --require recall>=0.1", 0),
        ("--measure recall ppv --require recall>=0.6 precision>=0.1", 0),
        ("--measure recall ppv --require error<=0.5", 2),
        ("--measure recall", 2),
    ],
)
def test_other_claims_are_another_run_and_another_limit_is_not(run, tmp_path, again, tries):
    for flags in ("--measure recall ppv", again):
        run(f"audit t.csv --out out --positive ill {flags}")
    assert len(read_json(tmp_path / "out/certificate.json").get("tries", ())) == tries


@pytest.mark.parametrize(
    ("flags", "words"),
    [("--measure kappa", "specificity, precision"), ("--measure recall", "needs positive")],
)
def test_a_measure_that_cannot_be_bounded_is_refused(run, flags, words):
    status, printed = run(f"audit t.csv {flags}")
    assert status == 2 and words in printed


def test_python_names_measures_too():
    rows = table(33, 5, 10, 252)
    result = gibbscert.audit(
        lambda x: x.prediction, rows, rows.label, positive="ill", measure="recall"
    )
    assert [each["measure"] for each in result.certificate["statements"]] == ["sensitivity"]
    assert "sensitivity is at least 74" in str(result)
