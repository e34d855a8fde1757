"""A score's mean, the difference of two models, and a model's own intervals, in an audit."""

import json
import math

import numpy as np
import pandas as pd
import pytest

import gibbscert
from gibbscert.base.errors import GibbscertError
from gibbscert.bounds.betting import betting_upper
from gibbscert.certificate.findings import Findings
from gibbscert.certificate.sums import check_claims
from gibbscert.cli.main import main
from gibbscert.measures.decisions import Decisions
from gibbscert.measures.means import Difference
from gibbscert.measures.outputs import Outputs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LOSSES = np.tile([0, 0.02, 0.05, 0.13], 50)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Return a function that runs the command, and gives its status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def command(line, *more):
        status = main([*line.split(), *more])
        return status, "".join(capsys.readouterr())

    return command


def stored(folder="out"):
    with open(f"{folder}/certificate.json", encoding="utf-8") as file:
        return json.load(file)


def paired():
    """Of 1,000 rows, 10 are worse, 40 better, and 100 wrong for both."""
    y, row = np.arange(1000) % 2, np.arange(1000)
    return y, y ^ (row < 110), y ^ ((row >= 10) & (row < 150))


def test_a_mean_is_the_bet_on_each_side_in_its_own_range():
    result = gibbscert.audit(value=10 * LOSSES - 3, range=(-3, 7), delta=0.1)
    low, high = result.interval("mean")
    assert high == pytest.approx(10 * 0.069097 - 3, abs=1e-5)
    assert low == pytest.approx(7 - 10 * betting_upper(1 - LOSSES, math.log(20)))
    assert result.bounds == {"mean_at_least": low, "mean_at_most": high}
    assert not result.warnings
    result.verify()
    with pytest.raises(GibbscertError, match="both sides"):
        result.interval("error")


def test_only_the_type_or_the_user_says_that_there_are_two_values():
    right = np.arange(200) < 10

    def upper(values, **said):
        return gibbscert.audit(value=values, delta=0.1, **said).interval("mean").high

    assert upper(right) == upper(right + 0, binary=True) == pytest.approx(0.083335, abs=1e-6)
    assert upper(np.where(right, ["TRUE", "yes"] * 100, ["No", "false"] * 100)) == upper(right)
    assert upper(right + 0, range=(0, 1)) == pytest.approx(0.113135, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("v\n1\n2\n", "", "--range LOW HIGH"),
        ("v\n0\n1\n", "", "--binary"),
        ("v\n1\n6\n", "--range 1 5", "line 3, column 'v': '6' is outside"),
        ("v\n1\n\n2\n", "--range 1 5", "line 3, column 'v': the empty cell"),
        ("v,w\n1,a\n,b\n", "--range 1 5", "line 3, column 'v': the empty cell"),
        ("v,w\n1,a\nNA,b\n", "--range 1 5", "line 3, column 'v': 'NA' is no value"),
        ("v\ntrue\n0.5\n", "", "in a column of true and false"),
        ("v\n1\n0.5\n", "--binary", "neither 0 nor 1"),
        ("v\n1\n2\n", "--range 5 1", "the smaller one first"),
        ("v\n1\n2\n", "--range 1 inf", "two numbers"),
        ("v\n1\n2\n", "--range 1 5 --require mean>=6", "between 1 and 5"),
        ("v\n1\n2\n", "--range 1 5 --require mean>=60%", "not in percent"),
        ("v\n1\n2\n", "--range 1 5 --require error<=0.1", "does not bound error"),
        ("v\n1\n2\n", "--range 1 5 --positive 1", "value needs none"),
        ("v\n1\n2\n", "--range 1 5 --against v", "Two options name"),
    ],
)
def test_values_that_would_void_the_bound_stop_the_run(run, tmp_path, text, options, message):
    (tmp_path / "t.csv").write_text(text)
    status, said = run(f"audit t.csv --value v {options}")
    assert status == 2 and message in said


def test_a_column_of_scores_alone_is_audited_verified_and_watched(run):
    generator = np.random.default_rng(0)
    for name, lowest, highest in (("t", 0, 2), ("same", 0, 2), ("worse", -2, 1)):
        values = generator.integers(lowest, highest + 1, 400)
        pd.DataFrame({"v": values}).to_csv(f"{name}.csv", index=False)
    status, said = run("audit t.csv --value v --range -2e0 2 --out out --require mean>=-0.5")
    assert status == 0 and "the mean of 'v' is between 0." in said and "Warning" not in said
    assert run("verify out")[0] == 0
    status, said = run("monitor out same.csv")
    assert status == 0 and "400 of 400" in said
    assert run("monitor out worse.csv")[0] == 1
    assert "not rigorous" in run("audit t.csv --value v --range -3 2 --out out")[1]


def test_the_command_and_python_agree_on_subgroups_groups_and_a_second_value(run):
    generator = np.random.default_rng(1)
    frame = pd.DataFrame(generator.integers(1, 6, (600, 2)), columns=["new", "old"])
    frame = frame.assign(site=generator.choice(["a", "b"], 600), case=np.arange(600) // 2)
    frame.to_json("t.jsonl", orient="records", lines=True)
    options = "--value new --against old --range 1 5 --by site --group case --out out"
    assert run(f"audit t.jsonl {options} --require subgroup_mean>=2 difference>=-1")[0] == 0
    asked = {"value": "new", "against": "old", "range": (1, 5), "by": "site"}
    result = gibbscert.audit(x=frame, groups=frame["case"], **asked)
    assert result.statements == stored()["statements"] and len(result.statements) == 12
    assert result.n == 300 and run("verify out")[0] == 0


def test_a_paired_difference_tells_apart_what_separate_bounds_cannot():
    y, ours, theirs = paired()
    asked = {"measure": "difference", "require": "difference<=-0.5%"}
    result = gibbscert.audit(lambda _: ours, None, y, 0.1, against=theirs, **asked)
    low, high = result.interval("difference")
    assert high == pytest.approx(-0.008881, abs=1e-6) and low < -0.03 and result.passed
    swapped = gibbscert.audit(lambda _: theirs, None, y, 0.1, against=lambda _: ours, **asked)
    assert swapped.interval("difference") == pytest.approx((-high, -low)) and not swapped.passed
    assert "minus that of the other model" in str(swapped)
    result.verify()


def test_an_edited_difference_fails_the_independent_sums():
    y, ours, theirs = paired()
    certificate = gibbscert.audit(lambda _: ours, None, y, against=theirs).certificate
    claim = next(each for each in certificate["claims"] if each["measure"] == "difference")
    claim["value"], findings = -0.04, Findings()
    check_claims(certificate, findings, "certificate.json")
    assert "below the mean loss" in "".join(findings.lines())


def observed(result):
    own = (each for each in result.statements if each["measure"] == "difference")
    shares = {each["side"]: (each["sum"] / each["count"], each["most"]) for each in own}
    (up, most), (down, _) = shares["at_most"], shares["at_least"]
    return most * (1 - 2 * down), most * (2 * up - 1)


def test_a_tie_or_a_missing_prediction_counts_against_both_sides():
    y = np.arange(100) % 2
    sure, tied = np.eye(2)[y], np.where(np.arange(100)[:, None] < 10, 0.5, np.eye(2)[y])
    asked = {"independent": True}
    assert observed(gibbscert.audit(lambda _: tied, None, y, against=sure, **asked)) == (
        pytest.approx((0, 0.1))
    )
    assert observed(gibbscert.audit(lambda _: sure, None, y, against=tied, **asked)) == (
        pytest.approx((-0.1, 0))
    )
    junk = np.where(np.arange(100) < 10, "no idea", y.astype(str))
    assert observed(gibbscert.audit(lambda _: y, None, y, against=junk)) == (
        pytest.approx((-0.1, -0.1))
    )


def test_a_score_at_the_threshold_counts_against_both_sides():
    outputs = Outputs(
        np.array([1, 0, 1]), score=np.array([0.5, 0.5, 0.1]), against=np.zeros((3, 2))
    )
    decisions = Decisions(outputs, {"positive": 1, "threshold": 0.5, "digits": 6})
    for side, losses in (("at_most", [1, 1, 1]), ("at_least", [0.5, 0.5, 0])):
        measure = Difference(chosen_side=side, least=-1, most=1, against="old", of="error")
        assert measure.per_row(decisions).values.tolist() == losses


def test_a_difference_is_corrected_for_a_threshold_that_the_rows_chose():
    y, _, theirs = paired()
    score = np.random.default_rng(0).random(1000) + y
    result = gibbscert.audit(
        None, None, y, score=score, positive=1, sensitivity=0.9, against=theirs
    )
    own = [each for each in result.statements if each["measure"] == "difference"]
    assert [each["set_aside"] for each in own] == [1, 1]
    assert min(each["selection_cost"] for each in own) >= math.log(501)


@pytest.mark.parametrize(
    ("other", "message"),
    [(["n", "y"], "Spell both"), ([0.2, 0.7], "is a score")],
)
def test_another_spelling_is_not_taken_for_the_other_models_errors(other, message):
    y = np.array(["no", "yes"] * 20)
    with pytest.raises(GibbscertError, match=message):
        gibbscert.audit(lambda _: y, None, y, against=other * 20)


def test_a_regression_compares_the_share_that_is_off_or_the_clipped_error():
    y, ours = np.arange(100.0), np.arange(100.0) + 1
    theirs = y + np.repeat([0.0, 3.0, 50.0, np.nan], [40, 40, 10, 10])

    def audited(**asked):
        return gibbscert.audit(lambda _: ours, None, y, against=theirs, regression=True, **asked)

    assert observed(audited(tolerance=2)) == pytest.approx((-0.6, -0.5))
    assert observed(audited(clip=4)) == pytest.approx((1 - 2.0, 1 - 1.6))
    assert audited().statements[1]["selection_cost"] == pytest.approx(math.log(128))
    with pytest.raises(GibbscertError, match="needs a clip"):
        audited(require="difference<=0")


def test_the_monitor_needs_the_other_model_only_for_a_requirement_on_it(run):
    y, ours, theirs = paired()
    frame = pd.DataFrame({"label": y, "prediction": ours, "old": theirs, "id": np.arange(1000)})
    frame.to_csv("t.csv", index=False)
    later = frame.assign(id=frame["id"] + 1000, old=y).sample(900, random_state=0)
    later.to_csv("later.csv", index=False)
    later.drop(columns="old").to_csv("alone.csv", index=False)
    assert run("audit t.csv --against old --out plain")[0] == 0
    assert "900 of 900" in run("monitor plain alone.csv")[1]
    assert run("audit t.csv --against old --out gate --require difference<=0.01")[0] == 0
    assert run("verify gate")[0] == 0
    assert "no such column" in run("monitor gate alone.csv")[1]
    status, said = run("monitor gate later.csv")
    assert status == 1 and "minus that of 'old'" in said
    assert run("audit t.csv --require error<=-0.1")[0] == 2


@pytest.mark.parametrize("half_width", [0.0, 2000.0])
def test_own_intervals_are_widened_or_narrowed_by_the_order_statistic(half_width):
    y, ends = np.arange(1.0, 1001), np.full(1000, half_width)
    result = gibbscert.audit(y=y, low=-ends, high=ends, coverage=0.9, independent=True)
    margin = result.certificate["rule"]["margin"]
    assert 0 <= margin - (1000 - 84 - half_width) <= 0.011
    assert result.bounds == {"coverage": 0.9}
    result.verify()


def test_crossed_and_missing_ends_miss_and_rounding_does_not():
    y = np.full(1000, 0.1)
    low, high = np.full(1000, 1e8 + 0.3), np.full(1000, 2e8)
    low[:30], high[30:60] = np.nan, -1e9
    result = gibbscert.audit(y=y, low=low, high=high, coverage=0.9, independent=True)
    assert result.statements[0]["sum"] == 60 and len(result.warnings) == 2
    assert low[-1] - result.certificate["rule"]["margin"] <= 0.1
    low[:200] = np.nan
    assert not gibbscert.audit(y=y, low=low, high=high, coverage=0.9, independent=True).passed
    with pytest.raises(GibbscertError, match="Swap"):
        gibbscert.audit(y=y, low=y + 1, high=y, coverage=0.9, independent=True)


def test_own_intervals_need_no_prediction_in_the_command_or_the_monitor(run):
    generator = np.random.default_rng(0)
    for name, noise in (("t", 1), ("calm", 0.5), ("wild", 3)):
        size = generator.uniform(1, 5, 500)
        y = noise * size * generator.normal(size=500)
        pd.DataFrame({"label": y, "a": -size, "b": size}).to_csv(f"{name}.csv", index=False)
    status, said = run("audit t.csv --low a --high b --coverage 0.9 --out out")
    assert status == 0 and "runs from 'a' − " in said and "wide on average" in said
    assert [run(line)[0] for line in ("verify out", "monitor out calm.csv")] == [0, 0]
    assert run("monitor out wild.csv")[0] == 1
    assert "go together" in run("audit t.csv --low a --high b")[1]


def test_a_model_that_is_off_by_just_its_tolerance_is_not_taken_for_wrong():
    """In binary arithmetic about half of the other model's errors of 0.3 exceed 0.3."""
    y = np.arange(1, 2001) / 10
    old, new = np.round(y + 0.3, 1), y + 2 * (np.arange(2000) % 10 == 0)
    assert (np.abs(old - y) > 0.3).mean() > 0.2
    asked = {"tolerance": 0.3, "independent": True, "require": "difference<=0"}
    for ours, theirs, truth in ((new, old, 0.1), (old, new, -0.1)):
        result = gibbscert.audit(lambda x: x, ours, y, against=theirs, **asked)
        low, high = result.interval("difference")
        assert low < truth < high and not result.passed


@pytest.mark.parametrize(
    ("options", "measure"),
    [
        ("--value prediction --against old --binary", "difference"),
        ("--value prediction --against old --binary", "mean"),
        ("--against old", "error"),
        ("--against old --positive 1 --by site --group case", "sensitivity"),
        ("--against old --abstain ask", "referred"),
        ("--against old --tolerance 0.5 --clip 1", "mean_error"),
    ],
)
def test_no_option_takes_delta_from_the_named_measure(run, options, measure):
    y, ours, theirs = paired()
    frame = pd.DataFrame({"label": y, "prediction": ours, "old": theirs})
    if measure == "referred":
        frame["prediction"] = np.where(frame.index % 10, ours.astype(str), "ask")
    frame.assign(site=frame.index // 500, case=frame.index).to_csv("t.csv", index=False)
    status, said = run(f"audit t.csv {options} --measure {measure} --independent --out out")
    assert status == 0, said
    assert {each["measure"] for each in stored()["claims"]} == {measure}
    assert sum(each["delta"] for each in stored()["claims"]) == pytest.approx(0.05)
    assert run("verify out")[0] == 0


@pytest.mark.parametrize(
    ("asked", "moves"),
    [
        ({}, {"risen", "fallen"}),
        ({"require": "mean>=2"}, {"fallen"}),
        ({"require": "mean<=4", "measure": "mean"}, {"risen"}),
        ({"require": "subgroup_mean>=2", "by": "site"}, {"fallen"}),
        ({"require": ["mean>=2", "mean<=4"]}, {"risen", "fallen"}),
        ({"require": ["mean>=2", "mean_gap<=2"], "by": "site"}, {"risen", "fallen"}),
        ({"against": "old", "measure": "difference"}, {"risen", "fallen"}),
        ({"against": "old", "require": "difference>=-1"}, {"fallen"}),
        ({"against": "old", "require": ["difference>=-1", "mean<=4"]}, {"risen", "fallen"}),
        ({"against": "old", "measure": "difference", "require": "difference>=-1"}, {"fallen"}),
    ],
)
def test_only_a_required_side_raises_an_alarm(tmp_path, asked, moves):
    def rows(mean, start):
        values = mean + np.random.default_rng(start).uniform(-1, 1, 200)
        keys = np.arange(200) + start
        return pd.DataFrame({"v": values, "old": 3.0, "site": keys % 2, "key": keys})

    for move, mean in (("risen", 4), ("fallen", 2)):
        gibbscert.audit(x=rows(3, 0), value="v", range=(1, 5), out=tmp_path / move, **asked)
        found = gibbscert.monitor(tmp_path / move, rows(mean, 200), id="key")
        assert found.alarmed == (f"ALARM: it has {move}" in str(found)) == (move in moves)


@pytest.mark.parametrize(
    ("columns", "gate", "words"),
    [
        (
            "worse better",
            "<=0.01",
            "certified. The mean of 'worse' is below that of 'better' by at least 0.0",
        ),
        (
            "worse better",
            ">=-0.01",
            "only that the mean of 'worse' is below that of 'better' by at most 0.0",
        ),
        (
            "better worse",
            ">=-0.01",
            "certified. The mean of 'better' exceeds that of 'worse' by at least 0.0",
        ),
        (
            "better worse",
            "<=0.01",
            "only that the mean of 'better' exceeds that of 'worse' by at most 0.0",
        ),
    ],
)
def test_a_verdict_says_which_model_has_the_larger_value(run, columns, gate, words):
    y, ours, theirs = paired()
    pd.DataFrame({"better": ours == y, "worse": theirs == y}).to_csv("t.csv", index=False)
    value, against = columns.split()
    assert (
        words
        in run(f"audit t.csv --value {value} --against {against} --require difference{gate}")[1]
    )


def test_a_verdict_on_two_errors_is_in_percentage_points():
    y, ours, theirs = paired()
    asked = {"measure": "difference", "require": "difference<=0"}
    result = gibbscert.audit(lambda _: ours, None, y, 0.1, against=theirs, **asked)
    assert "error is below that of the other model by at least 0.88 percentage points." in str(
        result
    )
