"""The claims that a user names: their measures, their threshold and their shares of δ."""

import math

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import beta
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import gibbscert
from gibbscert.auditing import assessment
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import read_json
from gibbscert.cli.main import main
from gibbscert.measures.rates import Sensitivity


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


def scored(positives, negatives, file="s.csv"):
    scores = np.concatenate([positives, negatives])
    labels = np.repeat(["ill", "well"], [len(positives), len(negatives)])
    rows = pd.DataFrame({"label": labels, "risk": scores}).sample(frac=1, random_state=0)
    rows.assign(site=np.where(np.arange(len(rows)) % 2, "north", "south")).to_csv(file, index=False)


SCORED = "--score risk --positive ill --independent"


def counts(statements):
    return [(each["sum"], each["count"]) for each in statements]


def test_a_given_threshold_needs_no_correction_and_follows_its_ties(stated, run):
    scored(np.repeat([0.9, 0.3, 0.1], [23, 10, 5]), np.repeat([0.3, 0.2], [7, 93]))
    [only] = stated(f"{SCORED} --threshold 0.3 --measure recall", "s.csv")
    assert only["value"] == pytest.approx(beta.ppf(0.05, 33, 6), abs=1e-9)
    both = stated(f"{SCORED} --threshold 0.3 --measure recall specificity", "s.csv")
    assert counts(both) == [(5, 38), (7, 100)]
    printed = run(f"audit s.csv {SCORED} --threshold 0.3")[1]
    assert "score is at least 0.3" in printed and "17 rows have the threshold" in printed


def test_a_score_that_rounding_could_move_past_the_threshold_counts_as_wrong(stated):
    near = [0.6999999, 0.70000001, float(np.float32(0.7))]
    scored([*near, 0.7, 0.9], [*near, 0.7, 0.1])
    both = stated(f"{SCORED} --threshold 0.7 --measure recall specificity", "s.csv")
    assert counts(both) == [(3, 5), (4, 5)]


@pytest.mark.parametrize(
    ("flags", "scale", "words"),
    [
        ("--threshold 0.3 --sensitivity 0.9", 1, "would each set the threshold"),
        ("--threshold 0.3 --abstain 0.6", 1, "not with threshold"),
        ("--threshold 30", 1, "not on the scale"),
        ("--threshold 0.3", 100, "not on the scale"),
        ("--threshold 30%", 100, "plain number"),
    ],
)
def test_a_threshold_that_may_be_meant_otherwise_is_refused(run, flags, scale, words):
    scored(np.linspace(0.2, 1, 50) * scale, np.linspace(0, 0.6, 50) * scale)
    status, printed = run(f"audit s.csv {SCORED} {flags}")
    assert status == 2 and words in printed


def test_a_threshold_in_python_is_on_a_probability_or_on_scores_that_are_given():
    generator = np.random.default_rng(0)
    x = generator.normal(size=(400, 2))
    y = (x[:, 0] + generator.normal(size=400) > 0).astype(int)
    logistic, machine = (each.fit(x[:200], y[:200]) for each in (LogisticRegression(), LinearSVC()))
    x, y = x[200:], y[200:]

    def missed(model, threshold, **more):
        asked = {"positive": 1, "threshold": threshold, "measure": "recall"}
        return gibbscert.audit(model, x, y, **asked, **more).statements[0]["sum"]

    assert missed(logistic, 0.3) == (logistic.predict_proba(x)[y == 1, 1] < 0.3).sum()
    values = machine.decision_function(x)
    assert missed(machine, 0) == (values[y == 1] < 0).sum()
    with pytest.warns(UserWarning, match="no probability"):
        assert missed(machine, 0.3, score=values) == (values[y == 1] < 0.3).sum()
    for model, threshold in ((machine, 0.3), (torch.nn.Linear(2, 2).double(), 0)):
        with pytest.raises(GibbscertError, match="Pass as `score`"):
            missed(model, threshold)


@pytest.mark.parametrize(
    ("flags", "fewest"), [("", 61), ("--measure specificity", 61), ("--measure recall", 59)]
)
def test_a_target_has_nine_tenths_of_delta_or_all_of_it(run, flags, fewest):
    for rows in (fewest - 1, fewest):
        scored(np.linspace(0.4, 1, rows), np.linspace(0, 0.6, 100))
        assert run(f"audit s.csv {SCORED} --sensitivity 0.95 {flags}")[0] == (rows < fewest)


def test_a_measure_within_a_class_is_corrected_for_that_class_s_rows(stated, run, monkeypatch):
    scored(np.linspace(0.4, 1, 80), np.linspace(0, 0.6, 900))
    flags = f"{SCORED} --sensitivity 0.9 --by site --measure recall specificity precision"
    costs = {e["measure"]: e["selection_cost"] for e in stated(flags, "s.csv") if "column" in e}
    expected = {"sensitivity": math.log(81), "specificity": 0, "precision": math.log(981)}
    assert costs == pytest.approx(expected)

    with monkeypatch.context() as earlier:
        earlier.setattr(assessment, "TARGETS_SHARE", 0.5)
        earlier.setattr(Sensitivity, "within_class", False)
        run(f"audit s.csv --out earlier {flags}")
    assert run("verify earlier")[0] == 0


@pytest.mark.slow
def test_certify_takes_a_threshold_and_named_measures(run, tmp_path):
    generator = np.random.default_rng(0)
    rows = pd.DataFrame(generator.normal(size=(500, 2)), columns=["a", "b"])
    rows["label"] = np.where(rows.a + generator.normal(size=500) / 2 > 0, "ill", "well")
    rows["site"] = generator.choice(["north", "south"], 500)
    rows[:400].to_csv("train.csv", index=False)
    rows[400:].to_csv("new.csv", index=False)
    start = "certify train.csv --label label --out net --positive ill --set holdout.steps=30"
    assert "between 0 and 1" in run(f"{start} --threshold 3")[1]
    status, printed = run(f"{start} --threshold 0.3 --cores 1 --measure recall")
    assert status == 0 and "probability is at least 0.3" in printed, printed
    assert run("verify net")[0] == run("export net net.pt2")[0] == 0
    run("predict net new.csv --probabilities --out predicted.csv")
    predicted = pd.read_csv("predicted.csv")
    assert ((predicted.probability_ill >= 0.3) == (predicted.prediction == "ill")).all()
    assert "Sensitivity so far" in run("monitor net new.csv")[1]
