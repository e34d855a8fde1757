"""`gibbscert monitor`, on an audited model and on a certified network."""

import errno
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gibbscert
from benchmarks import monitor as benchmark
from gibbscert.auditing.monitoring.drift import Compared, changes
from gibbscert.auditing.monitoring.prints import Prints, of_contents
from gibbscert.auditing.monitoring.repeats import History, repeats_in
from gibbscert.base import hdf5
from gibbscert.cli.main import main
from gibbscert.data.columns import Column
from tests.support import patients


def batch(rows, error, seed, ids=False):
    generator = np.random.default_rng(seed)
    y = generator.integers(2, size=rows)
    frame = pd.DataFrame({"label": y, "prediction": y ^ (generator.random(rows) < error)})
    return frame.assign(case_id=[f"{seed}-{k}" for k in range(rows)]) if ids else frame


@pytest.fixture
def monitor(tmp_path, monkeypatch, capsys):
    """The exit status and what was printed, for an audit with an error of about a tenth."""
    monkeypatch.chdir(tmp_path)
    batch(2000, 0.1, 0).to_csv("t.csv", index=False)
    assert main(["audit", "t.csv", "--out", "out"]) == 0

    def run(frame, *flags, folder="out", **saved):
        capsys.readouterr()
        frame.to_csv("new.csv", index=False, **saved)
        return main(["monitor", str(folder), "new.csv", *flags]), "".join(capsys.readouterr())

    return run


def seen(folder):
    [file] = (folder / "monitor").glob("*.h5")
    return hdf5.read(file, "monitor").meta["tracks"][0]["seen"]


def test_it_alarms_after_a_long_good_stretch_and_stays_so(monitor):
    assert [monitor(batch(1000, 0.05, seed))[0] for seed in range(1, 6)] == [0] * 5
    status, printed = monitor(batch(600, 0.3, 6))
    assert status == 1 and "ALARM" in printed
    assert monitor(batch(5000, 0.01, 7))[0] == monitor(batch(50, 0, 8)[["prediction"]])[0] == 1


def test_a_file_with_its_errors_first_raises_no_alarm(monitor):
    frame = batch(2000, 0.08, 1)
    assert monitor(frame.iloc[np.argsort(frame.label == frame.prediction)])[0] == 0


def test_a_batch_counts_once_however_it_is_saved_and_a_log_may_grow(monitor, tmp_path):
    log = batch(900, 0.1, 1)
    monitor(log[:400])
    resaved = log[:400][::-1][["prediction", "label"]].assign(exported="today")
    assert "counted before" in monitor(resaved, sep=";")[1]
    assert seen(tmp_path / "out") == 400
    monitor(log)
    monitor(pd.concat([batch(2000, 0.1, 0), batch(100, 0.1, 2)]))  # the audited rows come first
    assert seen(tmp_path / "out") == 1000


@pytest.mark.parametrize(("rows", "index"), [(3, None), (10, "id"), (200, "index")])
def test_rows_that_are_equal_by_chance_all_count(monitor, tmp_path, rows, index):
    for seed in range(1, 31):
        frame = batch(rows, 0.05, seed)
        monitor(frame.reset_index(names=index) if index else frame)
    assert main(["monitor", "out", "new.csv"]) == 0  # the very same file
    assert seen(tmp_path / "out") == 30 * rows


def test_scores_tell_rows_apart_in_batches_that_overlap(monitor, tmp_path):
    log = batch(520, 0.1, 1).assign(p=np.random.default_rng(0).random(520))
    log[220:].to_csv("t.csv", index=False)
    assert main(["audit", "t.csv", "--score", "p", "--max-error", "0.3", "--out", "p"]) == 0
    for part in (log[:200], log[10:210], log[:220][::-1]):
        monitor(part, folder="p")
    assert seen(tmp_path / "p") == 220


def test_rows_with_ids_count_once_in_any_batches_and_when_their_labels_arrive(monitor, tmp_path):
    log = batch(300, 0.1, 1, ids=True)
    monitor(log[:5], "--id", "case_id")
    assert "no label" in monitor(log[:200].assign(label=log.label[:100].astype("Int64")))[1]
    monitor(log[50:].sample(frac=1, random_state=0))
    assert seen(tmp_path / "out") == 300


def test_a_new_id_always_counts_and_a_known_one_keeps_its_contents(monitor, tmp_path):
    first = batch(300, 0.1, 1, ids=True)
    monitor(first, "--id", "case_id")
    monitor(first.assign(case_id=first.case_id + "b"))
    monitor(first[:2].assign(case_id=["x", "X"]))
    for frame, flags, cause in (
        (first.assign(label=1 - first.label), (), "earlier row with other contents"),
        (pd.DataFrame({"label": [0, 1], "prediction": 0, "case_id": "y"}), (), "other contents"),
        (batch(5, 0.1, 2), (), "no column 'case_id'"),
        (first.assign(other=range(300)), ("--id", "other"), "knows its rows by"),
    ):
        status, printed = monitor(frame, *flags)
        assert status == 2 and cause in printed
    assert seen(tmp_path / "out") == 602


@pytest.mark.parametrize(
    "ids", [("v1.0", "v1"), ("1700000000.0000000001", "1700000000.0000000002")]
)
def test_ids_that_nearly_agree_are_two(monitor, tmp_path, ids):
    for each in ids:
        monitor(pd.DataFrame({"label": [1], "prediction": 1, "key": each}), "--id", "key")
    assert seen(tmp_path / "out") == 2


def test_certified_rows_are_known_by_their_ids(monitor, tmp_path):
    log = batch(600, 0.1, 1, ids=True)
    log[:500].to_csv("t.csv", index=False)
    assert main(["audit", "t.csv", "--out", "named"]) == 0
    assert "97 came before" in monitor(log[403:][::-1], "--id", "case_id", folder="named")[1]


@pytest.mark.parametrize("name", ["body_mass_index", "store_id"])
def test_a_column_that_is_named_like_an_id_is_none(monitor, tmp_path, name):
    rows = batch(30, 0.1, 1).assign(**{name: np.arange(30) % 6 + 20})
    for k in range(30):
        monitor(rows[k : k + 1])
    assert seen(tmp_path / "out") == 30


def test_ids_that_start_again_hide_no_rows(monitor):
    ids = [f"S{k:03}" for k in range(200)]
    assert monitor(batch(200, 0.05, 1).assign(sample_id=ids))[0] == 0
    assert monitor(batch(200, 0.5, 2).assign(sample_id=ids))[0] == 1


@pytest.mark.parametrize("measured", [False, True])
def test_overlapping_windows_count_once_despite_a_doubled_line(monitor, tmp_path, measured):
    log = batch(340, 0.1, 1)
    log = log.assign(x=np.random.default_rng(0).normal(size=340)) if measured else log
    log.iloc[201] = log.iloc[200]
    for start in range(0, 50, 10):
        window = log[start : start + 300]
        assert monitor(window.sample(frac=1, random_state=0) if measured else window)[0] == 0
    assert seen(tmp_path / "out") == 340


@pytest.mark.parametrize(
    "again",
    [
        lambda log: log.sample(frac=1, random_state=0),
        lambda log: log.assign(label=log.label.where(log.index != 300, 1 - log.label)),
        lambda log: log.assign(exported="later"),
    ],
    ids=["shuffled", "corrected", "stamped anew"],
)
def test_where_it_cannot_tell_it_asks_for_an_id(monitor, tmp_path, again):
    log = batch(600, 0.1, 1).assign(exported="today")
    monitor(log)
    status, printed = monitor(again(log))
    assert status == 2 and "--id" in printed and seen(tmp_path / "out") == 600


def test_rows_that_overlap_early_are_counted_once_their_ids_are_named(monitor, tmp_path):
    log = batch(100, 0.1, 1, ids=True)
    monitor(log[:5])
    assert monitor(log)[0] == 2 and monitor(log, "--id", "case_id")[0] == 0
    assert seen(tmp_path / "out") == 100


def test_a_score_that_gets_stuck_does_not_blind_it(monitor):
    table = batch(1000, 0.1, 1).assign(p=np.random.default_rng(0).random(1000))
    table.to_csv("t.csv", index=False)
    assert main(["audit", "t.csv", "--score", "p", "--max-error", "0.3", "--out", "p"]) == 0
    stuck = pd.DataFrame({"label": [0], "prediction": 1, "p": 0.987654321098765})
    assert [monitor(stuck, folder="p")[0] for _ in range(3)] == [0, 0, 2]
    assert monitor(pd.concat([stuck] * 30), folder="p")[0] == 1


@given(
    st.integers(0, 2**32), st.sampled_from([1, 5, 40]), st.sampled_from([2, 30, 600]), st.booleans()
)
def test_independent_rows_all_count_when_their_distribution_moves(seed, size, kinds, ordered):
    generator = np.random.default_rng(seed)

    def drawn(count, first):
        rows = first + (kinds * generator.random(count) ** 2).astype(int)
        return of_contents([Column("", np.sort(rows) if ordered else rows, True)])

    every, sizes = drawn(500, 0), [500]
    for k in range(10):
        new = drawn(size, kinds * (k > 2))
        assert not repeats_in(
            new, History(every, sizes, new.contents[:0]), False, False
        ).known.any()
        every, sizes = Prints(*map(np.concatenate, zip(every, new, strict=True))), [*sizes, size]


def test_long_numbers_that_may_repeat_by_chance_are_not_dropped(monitor):
    def sales(items):
        return pd.DataFrame({"label": np.log(items + 2), "prediction": np.log(items + 3)})

    sales(np.arange(100)).to_csv("t.csv", index=False)
    assert main(["audit", "t.csv", "--tolerance", "1", "--out", "sales"]) == 0
    status, printed = monitor(sales(np.r_[100:150, 1]), folder="sales")
    assert status == 2 and "--id" in printed


@pytest.mark.parametrize("world", benchmark.WORLDS)
def test_rows_that_repeat_by_chance_all_count_in_small_batches(world):
    for same, worse in benchmark.trial(world, 0, (5, 100)).values():
        assert same == (benchmark.ROWS, None, False)
        assert worse.counted == benchmark.ROWS and worse.alarm


def test_a_group_that_comes_back_stops_the_run(monitor, tmp_path):
    wards = batch(400, 0.1, 1).assign(ward=np.arange(400) // 4)
    wards.to_csv("t.csv", index=False)
    assert main(["audit", "t.csv", "--group", "ward", "--out", "wards"]) == 0
    later = batch(40, 0.1, 2).assign(ward=np.arange(40) // 4 + 100)
    assert monitor(later[:22], folder="wards")[0] == 0
    for frame in (later[22:], later.assign(ward=later.ward - 50)):
        status, printed = monitor(frame, folder="wards")
        assert status == 2 and "a random row of a whole group" in printed
    assert seen(tmp_path / "wards") == 6


@pytest.mark.parametrize(
    ("flags", "broken"),
    [
        ("--positive 1 --require sensitivity>=0.7", "sensitivity (recall) is at least"),
        ("--require balanced_error<=0.3", "error in class '1' is at most"),
        ("--by site --require subgroup_error<=0.3", "true error where 'site' is 'north'"),
    ],
)
def test_a_requirement_is_watched_although_the_error_falls(monitor, flags, broken):
    batch(2000, 0.1, 0).assign(site=["north", "south"] * 1000).to_csv("t.csv", index=False)
    assert main(["audit", "t.csv", "--out", "required", *flags.split()]) == 0
    rare = np.arange(1000) % 25 == 0
    new = pd.DataFrame(
        {"label": rare * 1, "prediction": 0, "site": np.where(rare, "north", "south")}
    )
    status, printed = monitor(new, folder="required")
    assert status == 1 and f"no longer holds that the {broken}" in printed
    assert flags.split()[-1] in printed and "Error so far: " in printed


@pytest.mark.parametrize("flags", ["", "--positive cat --score p --sensitivity 0.8 --coverage 0.8"])
def test_a_label_or_a_prediction_that_was_never_seen_is_an_error(monitor, tmp_path, flags):
    bits = batch(500, 0.05, 0)
    table = bits.replace({0: "dog", 1: "cat"}).assign(p=0.1 + 0.8 * bits.prediction)
    table.to_csv("t.csv", index=False)
    assert main(["audit", "t.csv", "--out", "pets", *flags.split()]) == 0
    status, printed = monitor(
        table[:30].assign(label="wolf", prediction="wolf", p=0.1), folder="pets"
    )
    assert (
        status == 1
        and "100% of 30 rows" in printed
        and ("holds that the coverage" in printed) == bool(flags)
    )
    answers = pd.DataFrame({"label": "cat", "prediction": ["error", "CAT", "0.7"], "p": 0.1})
    assert "100% of 33 rows" in monitor(answers, folder="pets")[1]


def test_a_batch_takes_the_certified_decimal_mark(monitor):
    y = np.random.default_rng(0).uniform(1, 2, 200).round(2)
    pd.DataFrame({"label": y, "prediction": y}).to_csv("t.csv", index=False, sep=";", decimal=",")
    assert main(["audit", "t.csv", "--tolerance", "0.5", "--independent", "--out", "comma"]) == 0
    doubtful = pd.DataFrame({"label": ["1,250", "1.250"], "prediction": "1,251"})
    assert "50% of 2 rows" in monitor(doubtful, folder="comma", sep=";")[1]


def test_a_new_audit_keeps_the_history_and_only_new_rows_lift_an_alarm(monitor):
    bad = batch(300, 0.4, 1)
    assert monitor(bad)[0] == 1
    assert main(["audit", "t.csv", "--delta", "0.01", "--out", "out"]) == 0
    status, printed = monitor(bad)
    assert status == 1 and "counted before" in printed and "ALARM: An earlier" in printed
    assert "any alarm is at most 10%." in printed
    batch(2000, 0.1, 2).to_csv("t.csv", index=False)
    assert main(["audit", "t.csv", "--out", "out"]) == 0
    status, printed = monitor(batch(50, 0.1, 3))
    assert status == 0 and "It had an alarm in new.csv" in printed


def test_it_counts_on_a_file_system_without_locks(monitor, tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", flock)
    assert monitor(batch(50, 0.1, 1))[0] == 0 and seen(tmp_path / "out") == 50


@pytest.mark.parametrize("name", ["monitor/state.h5", "certificate.json", "outcomes.h5"])
def test_a_damaged_file_is_named(monitor, tmp_path, name):
    monitor(batch(50, 0.1, 1))
    (tmp_path / "out" / name).write_text('{"format": 4, "kind": "audit"}')
    status, printed = monitor(batch(50, 0.1, 2))
    assert status == 2 and f"{name} is damaged" in printed and "restore" in printed


def test_a_group_counts_once(monitor, tmp_path):
    wards = batch(400, 0.1, 1).assign(ward=np.arange(400) // 4)
    wards.to_csv("t.csv", index=False)
    assert main(["audit", "t.csv", "--group", "ward", "--out", "wards"]) == 0
    later = batch(400, 0.1, 2).assign(ward=wards.ward + 100)
    monitor(later[:200], folder="wards")
    monitor(later[100:], folder="wards")
    assert seen(tmp_path / "wards") == 100
    gibbscert.audit(lambda x: x, wards.prediction, wards.label, groups=wards.ward, out="given")
    assert "--group" in monitor(wards, folder="given")[1]
    assert "no column 'ward'" in monitor(batch(50, 0.1, 2), folder="wards")[1]


def test_a_run_that_dies_while_it_writes_loses_nothing_and_counts_nothing(
    monitor, tmp_path, monkeypatch
):
    monitor(batch(100, 0.1, 1))
    with monkeypatch.context() as patch:
        patch.setattr(hdf5, "store", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        assert monitor(batch(200, 0.1, 2))[0] == 130
    assert seen(tmp_path / "out") == 100
    monitor(batch(200, 0.1, 2))
    assert seen(tmp_path / "out") == 300


def test_alpha_is_fixed_by_the_first_batch(monitor):
    assert monitor(batch(50, 0.1, 1), "--alpha", "2")[0] == 2
    assert "is at most 1%." in monitor(batch(50, 0.1, 1), "--alpha", "0.01")[1]
    assert "is at most 1%." in monitor(batch(50, 0.1, 2))[1]
    assert "started with --alpha 0.01" in monitor(batch(50, 0.1, 3), "--alpha", "0.5")[1]


def test_a_sensitivity_is_watched_although_the_error_falls(monitor):
    def scored(rows, gap, seed):
        generator = np.random.default_rng(seed)
        y = generator.random(rows) < 0.05
        return pd.DataFrame({"label": y, "score": generator.normal(size=rows) + gap * y})

    scored(4000, 2, 0).to_csv("t.csv", index=False)
    assert (
        main(
            [
                "audit",
                "t.csv",
                "--positive",
                "true",
                "--score",
                "score",
                "--sensitivity",
                "0.9",
                "--out",
                "s",
            ]
        )
        == 0
    )
    later = scored(4000, 2, 1)
    status, printed = monitor(later.assign(score=later.score - 1.5), folder="s")
    assert (
        status == 1 and "holds that the sensitivity" in printed and "score has drifted" in printed
    )
    assert "Error so far: " in printed


def test_a_network_is_watched_with_labels_and_without(monitor, tabled, tmp_path):
    folder, new = shutil.copytree(tabled, tmp_path / "tabled"), patients(600).assign(date="today")
    status, printed = monitor(new.drop(columns="outcome"), folder=folder)
    assert status == 0 and "No column has drifted" in printed and "proves nothing" in printed
    status, printed = monitor(
        new.drop(columns="outcome").assign(age=np.nan, dose=new.dose * 9), folder=folder
    )
    assert (
        status == 0 and "'age' has stopped varying" in printed and "'dose' has drifted" in printed
    )
    assert "'ward'" not in printed
    assert "certified or counted" in monitor(patients(), folder=folder)[1]
    assert monitor(new[:300], folder=folder)[0] == 0
    new = new[300:]
    assert (
        monitor(new.assign(outcome=np.where(new.outcome == "ill", "well", "ill")), folder=folder)[0]
        == 1
    )


def test_a_networks_monitor_takes_a_new_class_for_an_error(monitor, tabled, tmp_path):
    folder = shutil.copytree(tabled, tmp_path / "network")
    status, printed = monitor(patients(300)[240:].assign(outcome="recovered"), folder=folder)
    assert status == 1 and "60 of 60 labels are not among the certified classes" in printed


def test_rows_that_trained_the_network_are_not_new(monitor, tabled, tmp_path):
    folder = shutil.copytree(tabled, tmp_path / "network")
    of_slice = hdf5.read(folder / "data.h5", "data")["source/unit"] < 0
    assert "certified or counted before" in monitor(patients()[of_slice], folder=folder)[1]


def test_rows_like_the_certified_ones_are_seldom_said_to_drift():
    def named(seed):
        generator = np.random.default_rng(seed)
        draws = [generator.normal(size=540), generator.zipf(2, 540), generator.random(540) < 0.97]
        return list(changes([Compared("x", x[:500], x[500:], k == 0) for k, x in enumerate(draws)]))

    assert sum(bool(named(seed)) for seed in range(500)) <= 3


@pytest.mark.parametrize("command", ["audit", pytest.param("certify", marks=pytest.mark.slow)])
def test_one_row_takes_the_mark_that_the_certified_file_showed_anywhere(monitor, command):
    x, fraction = np.random.default_rng(0).integers(100, 300, (2, 200))
    table = pd.DataFrame({"label": x + fraction / 100, "prediction": x})
    flags = "--label label --methods holdout --cores 1 --set model.hidden=[] holdout.steps=50"
    if command == "audit":
        table, flags = table.assign(label=x, weight=fraction / 100), ""
    table.to_csv("t.tsv", index=False, sep="\t", decimal=",")
    words = f"{command} t.tsv --tolerance 500 --independent --out tabs {flags}"
    assert main(words.split()) == 0
    for label, wrong in (("183,215", ": 0% of 1 row"), ("183.215", "50% of 2 rows")):
        row = pd.DataFrame({"label": [label], "prediction": 183})
        assert wrong in monitor(row, folder="tabs", sep="\t")[1]
