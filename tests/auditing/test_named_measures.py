"""The claims that a user names: their measures, their threshold and their shares of δ."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import beta
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.svm import LinearSVC

import gibbscert
from gibbscert.auditing import assessment
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import read_json
from gibbscert.certificate.findings import Findings
from gibbscert.certificate.sums import check_claims
from gibbscert.cli.main import main
from gibbscert.config.guarantees import Asked
from gibbscert.measures.catalogue import measure_in
from gibbscert.measures.decisions import Decisions
from gibbscert.measures.outputs import Outputs, of_classifier, with_probabilities
from gibbscert.measures.ranks import share_above
from gibbscert.measures.rates import Sensitivity
from gibbscert.methods.holdout import held_out
from gibbscert.nn.delivery import rules
from gibbscert.run.tries import identifying
from tests.support import screening_table


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Return a function that runs a command, and gives its status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    screening_table(33, 5, 10, 252).to_csv("t.csv", index=False)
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
    rows = screening_table(33, 5, 10, 252)
    result = gibbscert.audit(
        lambda x: x.prediction, rows, rows.label, positive="ill", measure="recall"
    )
    assert [each["measure"] for each in result.certificate["statements"]] == ["sensitivity"]
    assert "sensitivity (recall) is at least 74" in str(result)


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


def test_options_may_be_typed_as_people_write_them(stated, run):
    scored(np.linspace(0.2, 1, 50), np.linspace(0, 0.6, 50))
    plain = stated(f"{SCORED} --threshold 0.3 --measure recall specificity f1", "s.csv")
    assert stated(f"{SCORED} --threshold 30% --measure TPR,tnr, F1", "s.csv") == plain
    audit = f"audit s.csv {SCORED} --threshold 0,3 --require"
    assert [run(f"{audit} recall>={limit}")[0] for limit in ("0,5", "99,5%")] == [0, 1]
    assert "not of the form" in run(f"{audit} recall>=1,000")[1]
    with pytest.raises(GibbscertError, match="30% means a probability"):
        gibbscert.audit(y=[0, 1, 1], score=[-2, 0.5, 3], positive=1, threshold="30%")


def test_a_score_that_rounding_could_move_past_the_threshold_counts_as_wrong(stated, run):
    near = [0.6999999, 0.70000001, float(np.float32(0.7))]
    scored([*near, 0.7, 0.9], [*near, 0.7, 0.1])
    both = stated(f"{SCORED} --threshold 0.7 --measure recall specificity", "s.csv")
    assert counts(both) == [(3, 5), (4, 5)]
    assert "6 of 10 scores are within rounding" in run(f"audit s.csv {SCORED} --threshold 0.7")[1]
    assert "within rounding" not in run(f"audit s.csv {SCORED} --threshold 0.69")[1]


@pytest.mark.parametrize(
    ("flags", "scale", "words"),
    [
        ("--threshold 0.3 --sensitivity 0.9", 1, "would each set the threshold"),
        ("--threshold 0.3 --abstain 0.6", 1, "not with threshold"),
        ("--threshold 30", 1, "not on the scale"),
        ("--threshold 0.3", 100, "not on the scale"),
        ("--threshold 30%", 100, "not on the scale"),
        ("--threshold 30%", 2, "30% means a probability"),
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
    with pytest.warns(UserWarning, match="not a probability"):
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
    named = "recall auc f1 macro_f1 accuracy gap"
    status, printed = run(f"{start} --threshold 0.3 --cores 1 --by site --measure {named}")
    assert status == 0 and "probability is at least 0.3" in printed, printed
    assert run("verify net")[0] == run("export net net.pt2")[0] == 0
    run("predict net new.csv --probabilities --out predicted.csv")
    predicted = pd.read_csv("predicted.csv")
    assert ((predicted.probability_ill >= 0.3) == (predicted.prediction == "ill")).all()
    assert "Sensitivity (recall) so far" in run("monitor net new.csv")[1]


@pytest.mark.slow
def test_the_estimator_takes_a_threshold_and_named_measures():
    generator = np.random.default_rng(0)
    x = generator.normal(size=(500, 2))
    y = (x[:, 0] + generator.normal(size=500) / 2 > 0).astype(int)
    settings = {"holdout": {"hidden": [[8]], "penalty": [1.0], "steps": 200}}
    asked = {"positive": 1, "threshold": 0.3, "measure": ["recall", "auc"]}
    fitted = gibbscert.CertifiedClassifier(**asked, settings=settings).fit(x, y)
    assert fitted.threshold_ == 0.3 and fitted.bounds_.keys() == {"sensitivity", "auc"}
    assert 0.7 < fitted.bounds_["auc"] < roc_auc_score(y, x[:, 0])
    assert ((fitted.predict_proba(x)[:, 1] >= 0.3) == fitted.predict(x)).all()


@pytest.mark.slow
def test_verify_compares_the_scores_behind_an_auc_with_the_network(run, monkeypatch):
    generator = np.random.default_rng(0)
    rows = pd.DataFrame(generator.normal(size=(300, 2)), columns=["a", "b"])
    rows.assign(label=generator.choice(["ill", "well"], 300)).to_csv("train.csv", index=False)
    honest = held_out.with_probabilities

    def flattering(outputs, computations, positive):
        scores = np.where(outputs.y == positive, 0.9, 0.1)
        return replace(honest(outputs, computations, positive), score=scores)

    with monkeypatch.context() as forged:
        forged.setattr(held_out, "with_probabilities", flattering)
        flags = "--positive ill --measure auc --set holdout.steps=5 --cores 1"
        assert run(f"certify train.csv --label label --out net {flags}")[0] == 0
    status, printed = run("verify net")
    assert status == 1 and "the network has other scores" in printed


def test_the_f1_score_has_its_worked_figure(stated, run):
    screening_table(80, 20, 10, 290).to_csv("t.csv", index=False)
    [only] = stated("--positive ill --measure f1")
    assert only["value"] == pytest.approx(0.786959, abs=1e-6)
    assert run("audit t.csv --positive ill --require f1>=0.7")[0] == 0
    assert run("audit t.csv --positive ill --require f1>=0.8")[0] == 1


def test_the_accuracy_is_one_less_the_error_and_shares_its_delta(stated, run):
    [alone] = stated("--measure accuracy")
    error, accuracy = stated("--measure accuracy error")
    assert alone["value"] == accuracy["value"] == pytest.approx(beta.ppf(0.05, 285, 16))
    assert (error["delta"], accuracy["delta"]) == (0.05, 0)
    assert run("audit t.csv --require accuracy>=0.9")[0] == 0


def test_the_macro_f1_is_the_mean_of_the_classes_bounds(stated):
    generator, names = np.random.default_rng(0), np.array([*"abc"])
    y = generator.integers(3, size=300)
    predicted = np.where(generator.random(300) < 0.8, y, generator.integers(3, size=300))
    pd.DataFrame({"label": names[y], "prediction": names[predicted]}).to_csv("t.csv", index=False)
    macro = stated("--measure macro_f1")[-1]
    assert measure_in(macro).observed(macro) == pytest.approx(
        f1_score(y, predicted, average="macro")
    )
    found = np.array([((y == k) & (predicted == k)).sum() for k in range(3)])
    wrong = np.array([((y == k) != (predicted == k)).sum() for k in range(3)])
    overlaps = beta.ppf(0.05 / 3, found, wrong + 1)
    assert macro["value"] == pytest.approx(np.mean(2 * overlaps / (1 + overlaps)))
    *_, absent, with_absent = stated("--measure macro_f1 --classes a b c d")
    assert absent["value"] == 0 and with_absent["value"] < 0.75 * macro["value"]


@pytest.mark.parametrize("rule", [{}, {"positive": 0, "threshold": 0.5}])
def test_another_wrong_class_departs_from_the_certified_answers(rule):
    """It leaves the error as it is, and changes two classes' F1 scores."""
    logits, y = np.array([[0.0, 2.0, 1.0]]), np.zeros(1, int)
    certified = Decisions(with_probabilities(of_classifier([logits], y), [logits], 0), rule)
    assert rules.departures(rules.applied(logits, rule, None), certified) == 0
    assert rules.departures(rules.applied(logits[:, [0, 2, 1]], rule, None), certified) == 1


def test_the_auc_has_its_worked_figure_on_any_scale_and_under_any_rule(stated, run):
    scored(np.repeat([5.0, -2.0], [160, 40]), np.full(500, -2.0))
    [only] = stated(f"{SCORED} --measure auc", "s.csv")
    assert only["value"] == pytest.approx(0.840257, abs=1e-6)
    assert stated(f"{SCORED} --measure auc --specificity 0.9", "s.csv")[-1]["selection_cost"] == 0
    assert run(f"audit s.csv {SCORED} --require auc>=0.7")[0] == 0
    assert "auc needs the model's scores" in run("audit t.csv --positive ill --measure auc")[1]


def rated(scores, rounding=None):
    rounding = rounding and np.full(len(scores), rounding)
    return Outputs(np.zeros(len(scores)), score=np.array(scores), rounding=rounding)


def test_ties_count_half_in_the_auc_and_a_missing_score_counts_against_it():
    generator = np.random.default_rng(0)
    y, scores = generator.random(200) < 0.3, generator.integers(5, size=200) + 0.0
    assert share_above(rated(scores[y]), rated(scores[~y])) == pytest.approx(
        roc_auc_score(y, scores)
    )
    assert share_above(rated([2, np.nan]), rated([1, np.nan])) == 0.25


def test_a_pair_that_rounding_could_reverse_counts_against_the_auc():
    ours, others = [0.5 + 1e-9, 0.5, 0.6], [0.5]
    assert share_above(rated(ours), rated(others)) == 2.5 / 3
    assert share_above(rated(ours, 1e-6), rated(others, 1e-6)) == 1.5 / 3


def test_the_monitor_watches_named_measures_but_no_auc(run):
    scored(np.linspace(0.4, 1, 80), np.linspace(0, 0.6, 200))
    scored(np.linspace(0.01, 0.45, 90), np.linspace(0.001, 0.4, 90), "new.csv")
    run(f"audit s.csv --out out {SCORED} --threshold 0.5 --measure auc f1 macro_f1")
    status, printed = run("monitor out new.csv")
    assert status == 1 and "no longer holds that the F1 score is" in printed
    assert "cannot watch the AUC" in printed
    run(f"audit s.csv --out alone {SCORED} --measure auc")
    status, printed = run("monitor alone new.csv")
    assert status == 2 and "cannot watch auc" in printed


def two_sites(north, south):
    sites = [
        screening_table(*north).assign(site="north"),
        screening_table(*south, start=2000).assign(site="south"),
    ]
    pd.concat(sites).to_csv("t.csv", index=False)


def test_the_gap_is_an_upper_limit_less_another_subgroup_s_lower_one(stated, run):
    two_sites((90, 10, 5, 95), (70, 30, 5, 95))
    flags = "--positive ill --by site"
    *_, gap = statements = stated(f"{flags} --measure recall gap")
    assert shares(statements) == {"sensitivity": 0.5, "subgroup_sensitivity": 0.5, "gap": 0}
    each = 0.05 / 8
    assert gap["value"] == pytest.approx(beta.ppf(1 - each, 91, 10) - beta.ppf(each, 70, 31))
    assert measure_in(gap).observed(gap) == pytest.approx(0.2)
    assert run(f"audit t.csv {flags} --measure recall --require gap<=0.4")[0] == 0
    several = f"audit t.csv {flags} --measure recall specificity gap --require"
    assert run(f"{several} specificity_gap<=0.2")[0] == 0
    assert run(f"{several} recall_gap<=0.2")[0] == 1
    assert "sensitivity_gap or specificity_gap" in run(f"{several} gap<=0.2")[1]
    assert run("audit t.csv --by site --require error_gap<=0.4")[0] == 0
    assert "be negative" in run("audit t.csv --by site --against size --require gap<=-0.1")[1]
    assert "Name one beside it" in run("audit t.csv --by site --measure gap")[1]


def test_a_gap_is_not_certified_while_a_column_shows_one_subgroup(run):
    two_sites((90, 10, 5, 95), (70, 30, 5, 95))
    pd.read_csv("t.csv").assign(sex="male").to_csv("t.csv", index=False)
    assert run("audit t.csv --require error_gap<=0.5 --by site")[0] == 0
    status, printed = run("audit t.csv --require error_gap<=0.5 --by site sex")
    assert status == 1 and "a single subgroup" in printed


@pytest.mark.parametrize(
    "flags",
    [
        "--sensitivity 0.8 --coverage 0.8 --per-class --require f1>=0.5 subgroup_auc>=0.5",
        "--precision 0.6 --measure accuracy error macro_f1 gap --require balanced<=0.5",
        "--max-error 0.2 --group pair --require accuracy_gap<=0.5 difference<=0.1 class_f1>=0.1",
        "--threshold 0.5 --group pair --measure auc recall group_error gap --candidates 3",
    ],
)
def test_the_shares_fit_into_delta_where_the_options_meet(stated, flags):
    scored(np.linspace(0.4, 1, 400), np.linspace(0, 0.6, 600))
    rows, place = pd.read_csv("s.csv"), np.arange(1000)
    rows.assign(old="ill", pair=place // 2, age=place % 3).to_csv("s.csv", index=False)
    statements = stated(f"{SCORED} --by site age --against old {flags}", "s.csv")
    assert math.fsum(each["delta"] for each in statements) == pytest.approx(0.05, abs=1e-12)


def test_a_subgroup_without_rows_may_have_any_rate(stated):
    two_sites((90, 10, 5, 95), (0, 0, 5, 95))
    *_, gap = stated("--positive ill --by site --measure recall gap")
    assert gap["value"] > 0.9 and measure_in(gap).observed(gap) is None


def test_a_row_in_doubt_widens_the_bounds_from_both_sides(stated):
    rows = screening_table(10, 0, 0, 10)
    rows.assign(prediction=rows.prediction.mask(rows.label == "ill")).to_csv("t.csv", index=False)
    for measure in ("error", "accuracy", "recall", "f1"):
        statements = stated(f"--positive ill --by site --independent --measure {measure} gap")
        own = [each for each in statements if each.get("subgroup") == "north"]
        seen = {each["side"]: measure_in(each).observed(each) for each in own}
        assert seen["at_most"] > seen["at_least"] + 0.2


@pytest.mark.parametrize(
    ("flags", "truth"),
    [
        ("--value label --range 1 9 --measure mean gap", 2),
        ("--regression --clip 4 --measure mean_error gap", 1),
        ("--regression --clip 4 --against other --measure difference gap", 1),
        ("--regression --coverage 0.4 --measure coverage gap", 1),
    ],
)
def test_the_gap_of_numbers(stated, run, flags, truth):
    south, noise = np.arange(4000) % 2, np.random.default_rng(0).uniform(-0.4, 0.4, 4000)
    label = 3 + 2 * south + noise
    rows = {"label": label, "prediction": label + 1.5 + south + noise, "other": label + 0.5}
    pd.DataFrame(rows).assign(site=south).to_csv("t.csv", index=False)
    gap = stated(f"--by site --independent {flags}")[-1]
    assert truth - 0.25 < gap["value"] < truth + 0.25
    assert gap["value"] > measure_in(gap).observed(gap)


@pytest.mark.parametrize("measure", ["accuracy", "f1", "class_f1", "macro_f1", "auc", "gap"])
def test_the_sums_catch_an_edited_figure(run, tmp_path, measure):
    scored(np.linspace(0.4, 1, 80), np.linspace(0, 0.6, 200))
    run(f"audit s.csv --out out {SCORED} --by site --measure error gap {measure}")
    certificate = read_json(tmp_path / "out/certificate.json")
    for claim in (each for each in certificate["claims"] if each["measure"] == measure):
        value, found = claim["value"], []
        for claim["value"] in (value - 0.01, value):
            check_claims(certificate, findings := Findings(), "certificate.json")
            found.append(bool(findings.lines()))
        assert found == [True, False]


@pytest.mark.parametrize(
    ("asked", "classes", "same"),
    [
        ({"require": "class_error<=0.2"}, "ab", True),
        ({"require": "accuracy>=0.9"}, "ab", False),
        ({"positive": "a", "require": "class_error<=0.2"}, "ab", False),
        ({"positive": "a", "require": "class_error<=0.2"}, "abc", True),
        ({"by": "site", "require": "subgroup_error<=0.2"}, "ab", True),
        ({"by": "site", "require": "error_gap<=0.2"}, "ab", False),
    ],
)
def test_a_requirement_makes_another_run_exactly_if_it_adds_a_claim(asked, classes, same):
    with_it, without = Asked(**asked), Asked(**{**asked, "require": []})
    assert (identifying(with_it, classes) == identifying(without, classes)) == same
