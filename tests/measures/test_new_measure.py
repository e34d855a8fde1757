"""Measures that are added from outside the library, as one class and one entry of the list."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.stats import beta

from gibbscert.base.files import read_json
from gibbscert.bounds.betting import betting_upper
from gibbscert.cli.main import main
from gibbscert.measures.catalogue import MEASURES
from gibbscert.measures.measure import MeanLimit, Measure, PerRow
from tests.support import screening_table


class Dice(Measure):
    """2J/(1 + J), where J is the share of true positives among the rows positive or flagged."""

    name = "dice"
    sides = ("at_least",)
    needs = "positive"
    title = "Dice coefficient"
    explanation = "the overlap of the flagged rows and those that are {positive}"
    counts_rows = False

    @classmethod
    def exists_in(cls, scope):
        return scope.options["positive"] is not None

    def per_row(self, decisions):
        found = decisions.is_positive & decisions.flagged.surely
        return PerRow(~found, decisions.is_positive | decisions.flagged.possibly)

    def value_at(self, loss):
        return 2 * (1 - loss) / (2 - loss)

    def loss_at(self, value):
        return 1 - value / (2 - value)


@dataclass(frozen=True, kw_only=True)
class FirstClass(Measure):
    """The share of rows that are predicted to be of the first class, from both sides."""

    name = "first_class"
    sides = ("at_most", "at_least")

    def per_row(self, decisions):
        first = (decisions.outputs.predicted == 0).astype(float)
        return PerRow(first if self.side == "at_most" else 1 - first)


class WorstClass(Measure):
    """It follows from the classes' claims, so it takes no δ and a monitor cannot follow it."""

    name = "worst_class"
    weight = 0.0
    in_subgroups = False

    def limit(self, basis, delta, choice):
        classes = [each for each in basis.earlier if each["measure"] == "class_error"]
        worst = max(classes, key=lambda each: each["value"])
        return MeanLimit(worst["value"], "largest", worst["sum"], worst["count"])

    @classmethod
    def watched_as(cls):
        return None


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Return a function that runs a command, and gives its status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    screening_table(80, 20, 10, 290).to_csv("t.csv", index=False)
    listed = list(MEASURES)
    yield lambda command: (main(command.split()), "".join(capsys.readouterr()))
    MEASURES[:] = listed


def claims(tmp_path, measure):
    stated = read_json(tmp_path / "out/certificate.json")["statements"]
    return [each for each in stated if each["measure"] == measure]


def test_it_is_audited_required_verified_reported_and_watched(run, tmp_path):
    audit = "audit t.csv --out out --positive ill --by site --require dice>=0.7"
    status, printed = run(audit)
    assert status == 2 and "there is no 'dice'" in printed
    MEASURES.append(Dice)
    assert "which needs positive" in run("audit t.csv --require dice>=0.7")[1]
    assert "only dice>=" in run("audit t.csv --positive ill --require dice<=0.7")[1]

    status, printed = run(audit)
    whole, *subgroups = claims(tmp_path, "dice")
    overlap = beta.ppf(whole["delta"], 80, 31)
    assert whole["value"] == pytest.approx(2 * overlap / (1 + overlap), abs=1e-9)
    assert whole["delta"] == pytest.approx(0.05 / 7) and len(subgroups) == 2
    assert status == 0 and "dice>=0.7: certified. The Dice coefficient is at least 7" in printed
    assert "(84.2% on 110 rows)" in printed
    page = (tmp_path / "out/report.html").read_text()
    assert "Dice coefficient" in page and "the overlap of the flagged rows" in page
    assert run("verify out")[0] == 0
    assert run("audit t.csv --positive ill --require dice>=0.8")[0] == 1

    screening_table(40, 10, 5, 145, start=2000).to_csv("same.csv", index=False)
    status, printed = run("monitor out same.csv")
    assert (
        status == 0
        and "Dice coefficient so far: 84% on 55 rows, against a certified min" in printed
    )
    screening_table(10, 50, 0, 940, start=4000).to_csv("worse.csv", index=False)  # its error is 5%
    status, printed = run("monitor out worse.csv")
    assert status == 1 and printed.count("ALARM") == 1
    assert "ALARM: it no longer holds that the Dice coefficient" in printed

    MEASURES.remove(Dice)
    status, printed = run("verify out")
    assert status and "dice" in printed


@pytest.mark.parametrize("flags", ["", "--positive ill --by site"])
def test_it_leaves_stored_results_verified(run, tmp_path, flags):
    assert run(f"audit t.csv --out before {flags}")[0] == 0
    MEASURES.insert(1, FirstClass)
    assert run("verify before")[0] == 0
    assert run(f"audit t.csv --out out {flags}")[0] == run("verify out")[0] == 0
    assert bool(claims(tmp_path, "first_class")) == bool(flags)  # the error alone keeps all of δ


def test_each_side_of_a_measure_is_a_claim_of_its_own(run, tmp_path):
    MEASURES.append(FirstClass)
    both = "--require first_class<=0.4 --require first_class>=0.1"
    assert "bounds the errors alone" in run(f"audit t.csv {both}")[1]
    assert run(f"audit t.csv --out out --by site {both}")[0] == run("verify out")[0] == 0
    upper, lower, *_ = claims(tmp_path, "first_class")
    first, nats = np.repeat([1.0, 0.0], [90, 310]), -np.log(0.05 / 3.25 / 2)
    assert upper["value"] == pytest.approx(betting_upper(first, nats))
    assert lower["value"] == pytest.approx(1 - betting_upper(1 - first, nats))
    assert run("audit t.csv --by site --require first_class>=0.2")[0] == 1

    screening_table(0, 0, 0, 300, start=2000).to_csv("none.csv", index=False)
    assert "no longer holds that the first_class is at least" in run("monitor out none.csv")[1]


def test_one_may_follow_from_other_claims(run, tmp_path):
    MEASURES.append(WorstClass)
    assert (
        run("audit t.csv --out out --by site --require worst_class<=0.4")[0]
        == run("verify out")[0]
        == 0
    )
    [worst] = claims(tmp_path, "worst_class")
    assert worst["value"] == claims(tmp_path, "class_error")[0]["value"] and worst["delta"] == 0
    screening_table(40, 10, 5, 145, start=2000).to_csv("same.csv", index=False)
    assert "worst_class" in run("monitor out same.csv")[1].partition("Not watched:")[2]
