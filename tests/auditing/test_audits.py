"""`gibbscert audit` with each guarantee, against counts by hand."""

import json
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, binom
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVC

import gibbscert
from benchmarks import validity_of_guarantees as validity
from benchmarks.worlds import ManyClasses, Screening
from gibbscert.auditing.assessment import _Assessor
from gibbscert.auditing.audit_certificate import checksum
from gibbscert.base.files import read_json
from gibbscert.bounds.betting import betting_upper
from gibbscert.cli.main import main
from gibbscert.measures.decisions import Decisions
from gibbscert.measures.errors import ClassError, MeanError
from gibbscert.measures.measure import Scope
from gibbscert.measures.outputs import Outputs
from gibbscert.measures.rates import NegativePredictiveValue

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GENERATOR = np.random.default_rng(0)
Y, P = Screening().draw(GENERATOR, 1500)
TABLE = pd.DataFrame(
    {
        "label": np.where(Y, "ill", "well"),
        "prediction": np.where(P > 0.5, "ill", "well"),
        "risk": P,
        "site": GENERATOR.choice(["north", "<b>south</b>", "North"], len(Y)),
        "number": np.arange(len(Y)) * 7919 % 100_003,
    }
)


@pytest.fixture
def audit(tmp_path, capsys, monkeypatch):
    """The exit status, the certificate and all that was printed."""
    monkeypatch.chdir(tmp_path)

    def run(flags, table=TABLE, **saved):
        table.to_csv("t.csv", index=False, **saved)
        status = main(["audit", "t.csv", "--out", "out", *flags.split()])
        printed = "".join(capsys.readouterr())
        return status, read_json(tmp_path / "out/certificate.json") if status < 2 else None, printed

    return run


def statement(certificate, measure, **subject):
    [found] = [
        each
        for each in certificate["statements"]
        if each["measure"] == measure
        and {k: each[k] for k in ("class", "subgroup") if k in each} == subject
    ]
    return found


def clopper_pearson(errors, rows, delta):
    return pytest.approx(beta.ppf(1 - delta, errors + 1, rows - errors), abs=1e-9)


def test_the_four_rates_and_the_error_share_delta(audit):
    status, certificate, printed = audit("--positive ILL")
    ill, flagged = Y == 1, P > 0.5
    among = {"sensitivity": ill, "specificity": ~ill, "precision": flagged, "npv": ~flagged}
    for name, rows in among.items():
        errors = (ill != flagged)[rows].sum()
        assert 1 - statement(certificate, name)["value"] == clopper_pearson(
            errors, rows.sum(), 0.01
        )
    assert statement(certificate, "error")["value"] == clopper_pearson(
        (ill != flagged).sum(), 1500, 0.01
    )
    assert (status, "hold together" in printed, "threshold" in certificate) == (0, True, False)


@pytest.mark.parametrize("target", ["sensitivity", "specificity"])
def test_a_threshold_is_the_order_statistic_and_others_pay_for_it(audit, target):
    _, certificate, printed = audit(f"--positive ill --score risk --{target} 90%")
    own = np.sort(P[Y == 1]) if target == "sensitivity" else np.sort(P[Y == 0])[::-1]
    k = int((binom.cdf(range(len(own)), len(own), 0.1) <= 0.045).sum()) - 1
    threshold = certificate["threshold"]
    assert 1e-6 <= (own[k] - threshold if target == "sensitivity" else threshold - own[k]) <= 3e-6
    assert repr(threshold) in printed
    wrong = (threshold <= P) != Y
    other, rows = ("specificity", Y == 0) if target == "sensitivity" else ("sensitivity", Y == 1)
    assert 1 - statement(certificate, other)["value"] == clopper_pearson(
        wrong[rows].sum(), rows.sum(), 0.005 / 4
    )
    paid = clopper_pearson(wrong.sum(), 1499, 0.005 / 4 / 1501)
    assert statement(certificate, "error")["value"] == paid


def test_one_score_does_not_hide_the_confusion_of_other_classes(audit):
    label = np.where(Y, "ill", np.where(np.arange(len(Y)) % 2, "well", "tired"))
    table, flags = TABLE.assign(label=label), "--positive ill --score risk --sensitivity 0.9"
    assert statement(audit(flags, table)[1], "error")["value"] > (label == "tired").mean()
    status, certificate, _ = audit(f"{flags} --require error<=0.9", table[["label", "risk"]])
    assert (status, len(certificate["statements"])) == (1, 4)


def test_a_target_past_the_rows_names_the_rows_that_would_do(audit):
    flags = "--positive ill --score risk --sensitivity 0.99"
    status, certificate, printed = audit(flags)
    unmet = statement(certificate, "sensitivity")
    assert (status, unmet["value"], "threshold" in certificate) == (1, None, False)
    assert unmet["rows_needed"] == math.ceil(309 * 1500 / Y.sum())
    assert "cannot support" in printed and "about 1,600 rows" in printed
    more = pd.concat([TABLE, TABLE[:400]])[["label", "risk"]]
    assert audit(f"{flags} --out more", more)[0] == 0


def test_a_useless_score_gets_no_precision_and_no_promise_of_more_rows(audit):
    status, certificate, printed = audit(
        "--positive ill --score risk --precision 0.9", TABLE.assign(risk=P[::-1])
    )
    assert (status, "threshold" in certificate) == (1, False)
    assert "better model" in printed


def test_a_level_to_abstain_at_may_be_written_as_any_other(audit):
    levels = [audit(f"--score risk --abstain {each}")[1] for each in ("0.9", "90%", "0,9")]
    assert [each["rule"] for each in levels] == [{"abstain_below": 0.9}] * 3


def test_a_rule_that_is_found_can_be_checked_as_a_given_one(audit):
    _, found, _ = audit("--positive ill --score risk --max-error 0.05")
    answered = np.maximum(P, 1 - P) >= found["threshold"]
    assert statement(found, "answered_error")["value"] == 0.05
    assert 1 - answered.mean() < statement(found, "referred")["value"] < 1.1 - answered.mean()
    marked = TABLE.assign(prediction=TABLE.prediction.where(answered, "Refer"))
    by_mark = statement(audit("--abstain refer", marked)[1], "answered_error")
    confident = TABLE.assign(risk=np.maximum(P, 1 - P))
    by_score = audit(f"--score risk --abstain {found['threshold']!r}", confident)[1]
    errors = ((P > 0.5) != Y)[answered].sum()
    assert by_mark == statement(by_score, "answered_error")
    assert by_mark["value"] == clopper_pearson(errors, answered.sum(), by_mark["delta"])
    assert audit("--abstain refer --max-error 0.001", marked)[0] == 1


def test_sets_go_by_the_names_of_the_score_columns(audit):
    y, scores = ManyClasses().draw(np.random.default_rng(1), 400)
    table = pd.DataFrame(scores, columns=[f"p_{name}" for name in "abcde"]).assign(
        label=np.array([*"abcde"])[y]
    )
    own = scores[np.arange(400), y]
    k = int((binom.cdf(range(400), 400, 0.1) <= 0.045).sum()) - 1
    threshold = audit("--coverage 0.9 --score p_e p_a p_b p_c p_d", table)[1]["threshold"]
    assert 1e-6 <= np.sort(own)[k] - threshold <= 2e-6
    renamed = table.rename(columns=lambda name: name.replace("p_", "probability_"))
    status, certificate, printed = audit("--coverage 0.9 --per-class", renamed)
    too_few = [count < 45 for count in np.bincount(y)]
    assert [each is None for each in certificate["rule"]["set_thresholds"]] == too_few
    assert status == 1 and "in every set" in printed


def test_a_regression_counts_a_missing_number_as_the_worst(audit):
    errors = np.random.default_rng(2).normal(size=100) * 10
    table = pd.DataFrame({"label": 200.0, "prediction": 200 + errors})
    table.loc[0, "prediction"], size = np.nan, np.abs(np.append(np.inf, errors[1:]))
    _, certificate, _ = audit(
        "--tolerance 5% --clip 20 --coverage 0.8", table, sep=";", decimal=","
    )
    assert statement(certificate, "error")["value"] == clopper_pearson(
        (size > 10).sum(), 100, 0.0025
    )
    expected = 20 * betting_upper(size.clip(0, 20) / 20, -math.log(0.0025))
    assert statement(certificate, "mean_error")["value"] == pytest.approx(expected)
    k = int((binom.cdf(range(100), 100, 0.2) <= 0.045).sum()) - 1
    assert certificate["rule"]["radius"] == pytest.approx(np.sort(size)[100 - k - 1])
    assert statement(audit("--regression", table)[1], "mean_error")["selection_cost"] == math.log(
        128
    )


def test_the_page_shows_the_share_that_a_bound_used_among_candidates(audit, tmp_path):
    _, _, printed = audit("--measure error --candidates 5")
    assert "corrected: 0.01<" in (tmp_path / "out/report.html").read_text()
    assert "At most 5 models" in printed and "hold together" not in printed


def test_subgroups_hold_at_once_and_stay_text(audit, tmp_path):
    _, certificate, _ = audit("--by Site")
    north, own = TABLE.site == "north", certificate["statements"][-1]
    errors = ((P > 0.5) != Y)[north].sum()
    assert own["value"] == clopper_pearson(errors, north.sum(), 0.05 / 2.25 / 3)
    assert math.fsum(each["delta"] for each in certificate["statements"]) == pytest.approx(0.05)
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;b&gt;south" in page and "<b>" not in page
    assert f"δ is {own['delta']:.2g} for each" in page


def test_the_mean_error_per_group_uses_every_row(audit):
    wrong = np.arange(10) < np.array([0, 0, 1, 3] * 25)[:, None]
    table = pd.DataFrame({"label": ["a", "b"] * 500, "ward": np.repeat(range(100), 10)})
    table["prediction"] = table.label.where(~wrong.ravel(), "")
    own = statement(audit("--group ward --delta 0.1125", table)[1], "group_error")
    assert (own["delta"], own["value"]) == pytest.approx((0.05, 0.141845), abs=1e-6)


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("--require error<=0.14", 0),
        ("--require error<=12%", 1),
        ("--require error<=0.14 class_error<=0.2", 1),
        ("--positive ill --require Recall>=0.5", 0),
        ("--by site --require subgroup_error<=0.14", 1),
    ],
)
def test_a_requirement_sets_the_exit_status(audit, flags, status):
    found, _, printed = audit(flags)
    assert (found, "NOT certified" in printed) == (status, bool(status))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--positive ill --sensitivity 0.9 --score site", "column 'site': .* a score must be"),
        ("--positive sick", "no class 'sick'"),
        ("--positive dead --classes ill well dead", "no row has the label 'dead'"),
        ("--positive ill --sensitivity 95 --score risk", "between 0 and 1"),
        ("--coverage 0", "between 0 and 1"),
        ("--sensitivity 0.9 --score risk", "needs positive"),
        ("--positive ill --sensitivity 0.9", "needs the model's scores"),
        ("--positive ill --sensitivity 0.9 --precision 0.9", "each set the threshold"),
        ("--positive ill --regression", "regression has none"),
        ("--regression", "not a number"),
        ("--tolerance 1,500", "above 0"),
        ("--coverage 0.9 --score risk", "a score for each class"),
        ("--by number", "1,500 values"),
        ("--by label", "is the label"),
        ("--abstain ill", "is a label"),
        ("--require error>=0.1", "only error<="),
        ("--require precision>=0.5", "needs positive"),
        ("--require eror<=0.1", "Did you mean 'error'"),
        ("--require error<=10", "write a %"),
        ("--positive well --score risk --sensitivity 0.9", "'well' falls as that class gets"),
        ("--positive well --score risk --precision 0.9", "'well' falls as that class gets"),
        ("--positive well --score risk --sensitivity 0.9999", "'well' falls as that class gets"),
        ("--score risk --abstain 0.9.1", "is not a level"),
        ("--score risk --abstain 1,000", "is not a level"),
        ("--score risk --abstain 90", "not on the scale"),
        ("--score number --abstain 90%", "not on the scale"),
        ("--score risk --abstain high", "No prediction is 'high'"),
        ("--abstain 0.9", "No prediction is '0.9'"),
    ],
)
def test_bad_input_names_its_cause(audit, tmp_path, flags, cause):
    status, _, printed = audit(flags)
    assert status == 2 and pd.Series([printed]).str.contains(cause)[0], printed
    assert not (tmp_path / "out").exists()


def test_a_failed_requirement_is_stored_shown_first_and_verified(audit, tmp_path, capsys):
    _, certificate, _ = audit("--require error<=0.14 class_error<=0.2")
    verdicts = [(each["text"], each["passed"]) for each in certificate["requirements"]]
    assert verdicts == [("error<=0.14", True), ("class_error<=0.2", False)]
    assert certificate["passed"] is False
    body = (tmp_path / "out/report.html").read_text().partition("<body>")[2]
    assert body.index("class_error&lt;=0.2: NOT certified") < body.index("What is certified")
    assert main(["verify", "out"]) == 0 and "NOT passed" in capsys.readouterr().out
    certificate["passed"] = certificate["requirements"][1]["passed"] = True
    certificate["provenance"]["checksum"] = checksum(certificate)
    (tmp_path / "out/certificate.json").write_text(json.dumps(certificate))
    assert main(["verify", "out"]) == 1 and "requirements[1].passed" in capsys.readouterr().out


CLAIMS = pd.DataFrame({"label": np.where(np.arange(2000) % 150, 0, 9e4), "prediction": 0})


@pytest.mark.parametrize(
    "flags",
    ["mean_error<=10", "mean_error<=10 --clip 10", "subgroup_mean_error<=10 --by prediction"],
)
def test_a_required_mean_error_needs_the_users_clip_above_it(audit, flags):
    status, _, printed = audit(f"--regression --require {flags}", CLAIMS)
    assert status == 2 and "needs a clip above 10" in printed
    assert audit("--regression --clip 1e5 --require mean_error<=10", CLAIMS)[0] == 1


@given(st.lists(st.sampled_from([0, 1e-12, 1e-3, 1, 9e4]), min_size=1, max_size=5))
def test_the_default_clip_keeps_most_of_the_mean_error(sizes):
    errors = np.concatenate([np.zeros(995), sizes])
    y = np.arange(len(errors), dtype=float)
    [loss] = MeanError.each(Scope({}), Decisions(Outputs(y, value=y + errors)), ())
    assert np.minimum(errors, loss.clip).mean() >= 0.9 * errors.mean() and loss.clip > 1e-4


def test_a_regression_is_checked_for_copies_and_totals(audit):
    y = np.random.default_rng(0).normal(100, 20, 30)
    table = pd.DataFrame({"label": y, "prediction": y + np.random.default_rng(1).normal(size=30)})
    for copies in (pd.concat([table] * 20), pd.concat([table] * 20).assign(site="north")):
        assert "exact copies" in audit("--tolerance 8", copies)[2]
        assert audit("--tolerance 8 --unique", copies)[1]["n"] == 30
    assert (
        "row of totals" in audit("--tolerance 8", pd.concat([table, table.sum().to_frame().T]))[2]
    )


@pytest.mark.parametrize(
    "flags", ["", "--positive ill --score risk --sensitivity 0.9 --by site --group number"]
)
def test_verify_goes_by_the_stored_shares_and_measures(audit, monkeypatch, flags):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(ClassError, "weight", 0.5)
        earlier_release.setattr(NegativePredictiveValue, "exists_in", lambda scope: False)
        audit(flags)
    assert main(["verify", "out"]) == 0


@pytest.mark.parametrize("flags", ["", "--positive ill"])
def test_verify_refuses_shares_beyond_delta(audit, monkeypatch, capsys, flags):
    with monkeypatch.context() as mistaken:
        mistaken.setattr(_Assessor, "_share", lambda _, subject, usual: 1.5 * usual)
        audit(flags)
    assert main(["verify", "out"]) == 1 and "do not fit into delta" in capsys.readouterr().out


def test_verify_finds_an_edit_in_the_smallest_units(audit, tmp_path, capsys):
    table = pd.DataFrame({"label": P * 1e-12, "prediction": P[::-1] * 1e-12})
    _, certificate, _ = audit("--regression --coverage 0.8", table)
    certificate["rule"]["radius"] *= 0.99
    certificate["provenance"]["checksum"] = checksum(certificate)
    (tmp_path / "out/certificate.json").write_text(json.dumps(certificate))
    assert main(["verify", "out"]) == 1 and "rule.radius" in capsys.readouterr().out


@pytest.mark.parametrize(
    "edit",
    [
        lambda c: c["statements"][2].update(value=0.99),
        lambda c: c.update(threshold=0.5),
        lambda c: c.update(delta=0.01),
        lambda c: c["statements"].pop(),
        lambda c: c["assumptions"].pop(0),
        lambda c: c["provenance"]["config"].update(precision=0.95),
        lambda c: c["data"].update(sha256="0"),
    ],
)
def test_verify_finds_an_edit(audit, tmp_path, edit):
    _, certificate, _ = audit("--positive ill --score risk --precision 0.7 --by site")
    assert main(["verify", "out"]) == 0
    edit(certificate)
    (tmp_path / "out/certificate.json").write_text(json.dumps(certificate))
    assert main(["verify", "out"]) == 1


def test_verify_checks_the_file_wherever_it_is(audit, tmp_path, capsys):
    audit("")
    (tmp_path / "t.csv").rename("moved.csv")
    assert main(["verify", "out"]) == 0 and "--table" in capsys.readouterr().out
    assert main(["verify", "out", "--table", "moved.csv"]) == 0
    TABLE[1:].to_csv("t.csv", index=False)
    assert (
        main(["verify", "out"]) == 1 and "not the file that was audited" in capsys.readouterr().out
    )


def test_an_audit_replaces_only_an_audit(audit, tmp_path):
    assert audit("")[0] == audit("--positive ill")[0] == 0
    (tmp_path / "out/report.html").write_text("mine")
    assert audit("")[0] == 2 and (tmp_path / "out/report.html").read_text() == "mine"


def test_python_gives_what_the_command_does(audit):
    _, certificate, _ = audit("--positive ill --score risk --sensitivity 0.9 --by site")
    asked = {"positive": "ill", "sensitivity": 0.9, "by": "site"}
    for model, score in ((None, "risk"), (lambda rows: rows.risk, None), (None, P)):
        result = gibbscert.audit(model, TABLE[["risk", "site"]], TABLE.label, score=score, **asked)
        assert (result.statements, result.threshold) == (
            certificate["statements"],
            certificate["threshold"],
        )
    assert result.passed and result.per_class["ill"].value == pytest.approx(0.1)
    assert not gibbscert.audit(None, P, Y, score=P, positive=1, require="precision>=0.9").passed


def test_each_kind_of_model_gives_its_scores(tmp_path):
    x, module = np.log(P / (1 - P))[:, None], torch.nn.Linear(1, 1)
    torch.nn.init.ones_(module.weight)
    models = LogisticRegression().fit(x, Y), LinearSVC().fit(x, Y), module
    found = [gibbscert.audit(each, x, Y, positive=1, sensitivity=0.9).bounds for each in models]
    assert found[0] == found[1] == found[2] and found[0]["specificity"] > 0.6
    result = gibbscert.audit(LinearRegression().fit(x, P), x, P, tolerance=0.2, out=tmp_path)
    assert 0 < result.value < 0.3 and main(["verify", str(tmp_path)]) == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", validity.TRIALS)
def test_each_guarantee_holds_and_the_tempting_way_does_not(name):
    found = validity.counts(name, 200)
    allowed = binom.ppf(0.999, 200, validity.DELTA)
    assert found["violated"] <= allowed
    assert found["violated_the_wrong_way"] > 200 * validity.DELTA * 1.5


@pytest.mark.slow
def test_the_command_imports_no_torch(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    flags = ["audit", "t.csv", "--positive", "ill", "--out", "out"]
    for arguments in (flags, ["--help"]):
        command = [sys.executable, "-X", "importtime", "-m", "gibbscert", *arguments]
        imports = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert "gibbscert.cli.main" in imports.stderr and " torch" not in imports.stderr
