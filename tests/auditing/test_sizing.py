"""`size` and a failed requirement's rows, against audits of that many rows."""

import json
import math
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import gibbscert
from gibbscert.auditing.audit_certificate import checksum
from gibbscert.auditing.requirements import verdict_on
from gibbscert.base.files import read_json
from gibbscert.bounds.betting import STAKES, betting_upper
from gibbscert.bounds.binomial import most_errors
from gibbscert.certificate import older
from gibbscert.certificate.claims import overall, required_by
from gibbscert.certificate.schema import model_claims
from gibbscert.cli.main import main
from gibbscert.config.requirements import Requirement
from gibbscert.report import wording
from tests.support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FILLED = {"CLASS": "ill", "COLUMN": "site", "VALUE": "unsure", "SCORE": "s", "OTHER": "old"}


@pytest.fixture
def audit(tmp_path, monkeypatch):
    """Return a function that audits a table under options as `size` prints them."""
    monkeypatch.chdir(tmp_path)

    def run(table, options):
        table.to_csv("t.csv", index=False)
        out = f"out{len(list(tmp_path.iterdir()))}"
        flags = [FILLED.get(each, each) for each in shlex.split(options)]
        assert main(["audit", "t.csv", "--independent", "--out", out, *flags]) < 2
        return read_json(tmp_path / out / "certificate.json") | {"folder": tmp_path / out}

    return run


def table_of(*kinds):
    """Return rows from triples of a label, a prediction and their number."""
    rows = [(label, said) for label, said, count in kinds for _ in range(count)]
    table = pd.DataFrame(rows, columns=["label", "prediction"])
    return table.assign(site=[f"site {k % 3}" for k in range(len(rows))])


def with_errors(measure, rows, errors):
    """Return a table in which so many rows count for the measure, and so many are wrong."""
    good, bad, others = {
        "error": (("ill", "ill"), ("well", "ill"), None),
        "accuracy": (("ill", "ill"), ("well", "ill"), None),
        "sensitivity": (("ill", "ill"), ("ill", "well"), ("well", "well")),
        "specificity": (("well", "well"), ("well", "ill"), ("ill", "ill")),
        "precision": (("ill", "ill"), ("well", "ill"), ("well", "well")),
        "npv": (("well", "well"), ("ill", "well"), ("ill", "ill")),
        "answered_error": (("ill", "ill"), ("well", "ill"), ("well", "unsure")),
    }[measure]
    return table_of((*good, rows - errors), (*bad, errors), *([(*others, 30)] if others else []))


def test_the_command_prints_what_python_returns(capsys):
    assert main(["size", "--expect", "5%", "--require", "error<=0.08"]) == 0
    found = gibbscert.size(0.05, "error<=0.08")
    assert capsys.readouterr().out == f"{found}\n" and "432 rows" in str(found)
    assert found.options == "--measure error --require 'error<=0.08' --delta 0.05"
    assert (found.rows, gibbscert.size(0, "error<=0.05").rows) == (432, 59)


@pytest.mark.parametrize(
    ("expect", "require", "more"),
    [
        (0.05, "error<=0.08", {}),
        (0.05, "error<0.15", {"delta": 0.1, "candidates": 4, "power": 0.95}),
        (0.9, "sensitivity>=0.8", {}),
        (0.9, "specificity>=0.8", {}),
        (0.9, "precision>=0.8", {}),
        (0.9, "npv>=0.8", {}),
        (0.9, "accuracy>=0.8", {}),
        (0.1, "answered_error<=0.2", {}),
    ],
)
def test_an_audit_of_that_many_rows_passes_with_the_power(audit, expect, require, more):
    found = gibbscert.size(expect, require, **more)
    measure, rate = shlex.split(found.options.partition("--measure")[2])[0], min(expect, 1 - expect)
    errors = int(binom.ppf(found.power, found.rows, rate))  # no more occur, with the power
    assert audit(with_errors(measure, found.rows, errors), found.options)["passed"]
    errors = int(binom.ppf(found.power, found.rows - 1, rate))
    assert not audit(with_errors(measure, found.rows - 1, errors), found.options)["passed"]


@pytest.mark.parametrize(
    ("expect", "require", "more", "claims"),
    [
        ([0.05, 0.9], ["error<=0.1", "recall>=0.8"], {}, 2),
        ([0.05, 0.95], ["error<=0.1", "accuracy>=0.9"], {}, 2),
        ([0.05, 0.1], ["error<=0.1", "class_error<=0.2"], {"classes": 2}, 3),
        ([0.05, 0.9], ["subgroup_error<=0.1", "npv>=0.8"], {"subgroups": 3}, 4),
    ],
)
def test_several_claims_have_the_audits_shares_and_pass_together(
    audit, expect, require, more, claims
):
    found = gibbscert.size(expect, require, **more)
    certificate = audit(with_errors("sensitivity", 60, 5), found.options)
    misses = []
    for need, verdict in zip(found.needs, certificate["requirements"], strict=True):
        rate, limit = (min(each, 1 - each) for each in (need.expect, verdict["limit"]))
        for claim in required_by(verdict, certificate["claims"]):
            assert (claim["delta"] or 0.05) == pytest.approx(need.delta)  # or it is a complement
            rows = range(need.rows, need.rows + 40)
            misses.append(max(binom.sf(most_errors(n, limit, need.delta), n, rate) for n in rows))
    assert len(misses) == claims and 0.15 < sum(misses) <= 0.2


def test_an_f1_score_counts_the_rows_that_are_positive_or_flagged(audit):
    found = gibbscert.size(0.9, "f1>=0.8")
    for rows in (found.rows, found.rows - 1):
        errors = int(binom.ppf(0.8, rows, 1 - 0.9 / 1.1))
        certificate = audit(with_errors("precision", rows, errors), found.options)
        assert certificate["passed"] == (rows == found.rows)


def test_a_binary_value_is_a_rate_at_half_of_delta(audit):
    found = gibbscert.size(0.9, "mean>=0.8", binary=True)
    for rows in (found.rows, found.rows - 1):
        table = pd.DataFrame({"s": (np.arange(rows) >= binom.ppf(0.8, rows, 0.1)).astype(int)})
        assert audit(table, found.options)["passed"] == (rows == found.rows)


def test_a_score_with_the_widest_spread_passes_with_the_power(audit):
    found = gibbscert.size(4, "mean>=3.5", range=(1, 5))
    for rows in (found.rows, found.rows // 3):
        table = pd.DataFrame({"s": np.where(np.arange(rows) < binom.ppf(0.8, rows, 0.25), 1, 5)})
        assert audit(table, found.options)["passed"] == (rows == found.rows)


def test_a_difference_passes_with_the_power(audit):
    """More worse rows or fewer better ones only raise the bound, so one audit settles it."""
    found = gibbscert.size(-0.02, "difference<=0.01", disagree=0.06)
    for rows in (found.rows, found.rows // 3):
        worse, better = int(binom.ppf(0.9, rows, 0.02)), int(binom.ppf(0.1, rows, 0.04))
        table = table_of(("ill", "well", worse), ("well", "well", rows - worse))
        table["old"] = np.where(np.arange(rows) < worse + better, "ill", "well")
        assert audit(table, found.options)["passed"] == (rows == found.rows)


def test_an_auc_passes_with_the_power_if_each_positive_row_ranks_first_or_last(audit):
    found = gibbscert.size(0.9, "auc>=0.8")
    for rows in (found.rows, found.rows // 2):
        table = table_of(("ill", "ill", rows), ("well", "well", rows)).assign(s=0.5)
        table.loc[: rows - 1, "s"] = np.where(np.arange(rows) < binom.ppf(0.8, rows, 0.1), 0.1, 0.9)
        assert audit(table, found.options)["passed"] == (rows == found.rows)


def test_a_mean_error_passes_with_the_power_and_needs_fewer_rows_with_a_spread(audit):
    found = gibbscert.size(2, "mean_error<=3", clip=10, spread=2)
    assert found.rows < gibbscert.size(2, "mean_error<=3", clip=10).rows / 2
    errors = np.random.default_rng(0).exponential(2, (100, found.rows)).clip(0, 10)
    table = pd.DataFrame({"label": 50 + errors[0], "prediction": 50})
    [claim] = audit(table, found.options)["claims"]
    bounds = [10 * betting_upper(each / 10, -math.log(claim["delta"])) for each in errors]
    assert claim["value"] == pytest.approx(bounds[0]) and np.mean(np.less(bounds, 3)) >= 0.8


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--expect 0.08 --require error<=0.08", "at or beyond the limit"),
        ("--expect 0.7 --require recall>=0.8", "at or beyond the limit"),
        ("--expect 0 --require error<=0", "at or beyond the limit"),
        ("--expect 0.0799999999 --require error<=0.08", "more than 100,000,000 rows"),
        ("--expect 5 --require error<=8%", "write a %"),
        ("--expect 0.1 --require error<=1", "no rows could change"),
        ("--expect low --require error<=0.1", "should be a number"),
        ("--expect 0.05 --require error<=0.1 npv>=0.5", "There are 1 for 2"),
        ("--expect 0.05 --require error<=0.1 --power 1", "between 0 and 1"),
        ("--expect 0.05 --require error<=0.1 --candidates 0", "candidates"),
        ("--expect 0.05 --require error<=0.1 --spread 0.1", "spread is about a mean"),
        ("--expect 0.05 --require eror<=0.1", "Did you mean 'error'"),
        ("--expect 0.05 --require class_error<=0.1", "--classes"),
        ("--expect 0.05 --require subgroup_error<=0.1", "--subgroups"),
        ("--expect 0.05 --require balanced_error<=0.1", "Plan for class_error"),
        ("--expect 0.95 --require coverage>=0.9", "is a target"),
        ("--expect 0.9 --require macro_f1>=0.8", "Plan for class_f1"),
        ("--expect 0 --require error_gap<=0.1", "each subgroup's value"),
        ("--expect 4 --require mean>=3", "--range"),
        ("--expect 6 --require mean>=3 --range 1 5", "lies from 1 to 5"),
        ("--expect 4 --require mean>=3 --range 5 1", "the smaller one first"),
        ("--expect 0 --require difference<=0.01", "--disagree"),
        ("--expect -0.1 --require difference<=0 --disagree 0.05", "at least 0.1"),
        ("--expect 0.05 --require error<=0.1 --disagree 0.05", "disagree stands for"),
        ("--expect 1 --require mean_error<=2", "--clip"),
    ],
)
def test_what_cannot_be_known_or_reached_is_refused_with_its_cause(capsys, flags, cause):
    assert main(["size", *flags.split()]) == 2 and cause in capsys.readouterr().err


def test_a_failed_requirement_says_what_size_says(audit, capsys):
    certificate = audit(with_errors("error", 100, 5), "--require error<=0.08 error<=0.05 error<0.2")
    needed = [each.get("rows_needed", "absent") for each in certificate["requirements"]]
    assert needed == [432, None, "absent"]
    for text in (capsys.readouterr().out, (certificate["folder"] / "report.html").read_text()):
        assert "about 440 fresh rows" in text and "is a repeated run" in text
        assert "If it is the true one, no number of rows would certify" in text


def test_a_failed_rate_counts_all_rows_at_its_own_share_of_delta(audit):
    options = "--positive ill --candidates 2 --require recall>=0.8"
    certificate = audit(with_errors("sensitivity", 30, 3), options)
    [verdict], claims = certificate["requirements"], certificate["claims"]
    [claim] = required_by(verdict, claims)
    positive = gibbscert.size(0.9, "recall>=0.8", delta=claim["delta"], candidates=2).rows
    assert claim["delta"] < 0.05 and verdict["rows_needed"] == 2 * positive


def test_the_rows_that_a_failed_mean_asks_for_mostly_certify_it(audit):
    generator = np.random.default_rng(0)
    errors = generator.exponential(2, 150).clip(0, 10)
    table, limit = pd.DataFrame({"label": 50 + errors, "prediction": 50}), errors.mean() + 0.3
    certificate = audit(table, f"--regression --clip 10 --require mean_error<={limit}")
    fresh = generator.choice(errors, (100, certificate["requirements"][0]["rows_needed"]))
    passes = [10 * betting_upper(each / 10, math.log(20)) <= limit for each in fresh]
    assert np.mean(passes) >= 0.8 and fresh.shape[1] < 8 * len(errors)


@pytest.mark.parametrize(("room", "enough"), [(0.02, True), (0.003, True), (0.002, False)])
def test_a_failed_mean_allows_for_the_floor_of_the_betting_bound(audit, room, enough):
    """The smallest stake leaves a margin of 0.00225 on these values, however many there are."""
    table, limit = pd.DataFrame({"s": np.arange(400) % 2}), 0.5 + room
    certificate = audit(table, f"--value s --range 0 1 --require mean<={limit}")
    [verdict] = certificate["requirements"]
    assert ("may not certify" in wording.remedy(verdict, certificate)) != enough
    if enough:
        rows = verdict["rows_needed"]
        ones = binom.ppf(0.8, rows, 0.5)
        wealth = ones * np.log1p(-STAKES) - rows * np.log1p(-STAKES * limit)
        assert np.logaddexp.reduce(wealth) >= math.log(len(STAKES) / 0.025)
        assert rows == pytest.approx(gibbscert.size(0.5, verdict["text"], range=(0, 1)).rows, 0.01)


@pytest.mark.parametrize(
    "options",
    [
        "--measure error --require accuracy>=0.87",
        "--require macro_f1>=0.85",
        "--by site --measure error --require accuracy_gap<=0.1",
    ],
)
def test_a_failed_bound_that_follows_from_others_passes_with_the_rows_it_asks_for(audit, options):
    kinds = ("ill", "ill", 90), ("ill", "well", 10), ("well", "ill", 10), ("well", "well", 90)
    table = table_of(*kinds).assign(site=np.arange(200) % 2)
    copies = math.ceil(audit(table, options)["requirements"][0]["rows_needed"] / 200)
    assert audit(pd.concat([table] * copies), options)["passed"]
    assert not audit(pd.concat([table] * max(1, copies // 4)), options)["passed"]


def test_beside_a_bound_on_groups_every_count_is_of_groups():
    found = gibbscert.size([0.05, 0.05], ["error<=0.1", "group_error<=0.1"])
    assert [e.counted for e in found.needs] == ["rows, each from a group of its own", "groups"]


@pytest.mark.parametrize("method", ["holdout", "annealed"])
def test_only_a_networks_held_out_rows_say_how_many_would_do(method):
    certificate = read_json(ROOT / "tests/artifacts/format_4/certificate.json")
    certificate["delivered"] = method
    [claim] = overall(model_claims(certificate), "error")
    limit = (claim["value"] + claim["sum"] / claim["count"]) / 2
    text = f"error<={limit}"
    verdict = verdict_on(Requirement(text, "error", False, limit, False), certificate)
    words = wording.remedy(verdict, certificate)
    if method == "annealed":
        assert "rows_needed" not in verdict and "cannot say how many" in words
    else:
        found = gibbscert.size(claim["sum"] / claim["count"], text, delta=claim["delta"])
        assert verdict["rows_needed"] == found.rows and "held out of a table of" in words


def test_verify_catches_an_edited_number_of_rows(audit, capsys):
    certificate = audit(with_errors("error", 100, 5), "--require error<=0.08")
    folder = certificate.pop("folder")
    assert main(["verify", str(folder)]) == 0
    certificate["requirements"][0]["rows_needed"] = 101
    certificate["provenance"]["checksum"] = checksum(certificate)
    (folder / "certificate.json").write_text(json.dumps(certificate))
    assert main(["verify", str(folder)]) == 1 and "rows_needed" in capsys.readouterr().out


@pytest.mark.parametrize(("stored", "kept"), [(4, 300), (5, 500)])
def test_a_target_of_format_4_keeps_its_own_estimate(stored, kept):
    made = {"claims": [], "certificates": [], "statements": [{"rows_needed": 500}]}
    older.cut_back(made, {"format": stored, "statements": [{"rows_needed": 300}]})
    assert made["statements"] == [{"rows_needed": kept}]
