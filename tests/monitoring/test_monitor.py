"""`gibbscert monitor`, on an audited model and on a certified network."""

import shutil

import numpy as np
import pandas as pd
import pytest

import gibbscert
from gibbscert.artifacts import hdf5
from gibbscert.cli.main import main
from gibbscert.monitoring.drift import Compared, changes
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
    monitor(log[:5])
    assert "no label" in monitor(log[:200].assign(label=log.label[:100].astype("Int64")))[1]
    monitor(log[50:].sample(frac=1, random_state=0))
    assert seen(tmp_path / "out") == 300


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
    assert "takes 100" in monitor(batch(50, 0.1, 1), "--alpha", "0.01")[1]
    assert "takes 100" in monitor(batch(50, 0.1, 2))[1]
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
    assert "says that the true error" in printed


def test_a_network_is_watched_with_labels_and_without(monitor, tabled, tmp_path):
    folder, new = shutil.copytree(tabled, tmp_path / "tabled"), patients(600).assign(date="today")
    status, printed = monitor(new.drop(columns="outcome"), folder=folder)
    assert status == 0 and "No column has drifted" in printed and "proves nothing" in printed
    status, printed = monitor(
        new.drop(columns="outcome").assign(age=np.nan, dose=new.dose * 9), folder=folder
    )
    assert status == 0 and "'age' has died" in printed and "'dose' has drifted" in printed
    assert "'ward'" not in printed
    assert "certified or counted" in monitor(patients(), folder=folder)[1]
    assert monitor(new[:300], folder=folder)[0] == 0
    new = new[300:]
    assert (
        monitor(new.assign(outcome=np.where(new.outcome == "ill", "well", "ill")), folder=folder)[0]
        == 1
    )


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
