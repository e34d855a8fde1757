"""`gibbscert.monitor`, its history and its page."""

import re
import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest
from torch import nn

import gibbscert
from gibbscert.auditing.monitoring import watch
from gibbscert.base import hdf5
from gibbscert.cli.main import main
from tests.support import ROOT, patients


def batch(rows, errors, start):
    y = np.random.default_rng(start).integers(2, size=rows)
    wrong = np.arange(rows) < errors
    return pd.DataFrame({"label": y, "prediction": y ^ wrong, "key": range(start, start + rows)})


@pytest.fixture
def out(tmp_path, monkeypatch):
    """An audit with 66 errors in 1,000 rows."""
    monkeypatch.chdir(tmp_path)
    batch(1000, 66, 0).to_csv("t.csv", index=False)
    assert main(["audit", "t.csv", "--out", "out", "--name", "<i>loans</i> 2"]) == 0
    return tmp_path / "out"


def history(folder):
    [file] = (folder / "monitor").glob("*.h5")
    return hdf5.read(file, "monitor").meta["tracks"][0]["history"]


def test_every_form_of_a_batch_gives_what_the_command_prints(out, capsys):
    new = batch(412, 25, 1000)
    new.to_csv("new.csv", index=False)
    forms = [
        ("new.csv",),
        (new,),
        (new.drop(columns="label"), new.label),
        ({"label": list(new.label), "prediction": new.prediction},),
        (new.prediction.to_numpy(), new.label.to_numpy()),
    ]
    folders = [shutil.copytree(out, f"copy_{k}") for k in range(len(forms))]
    capsys.readouterr()
    assert main(["monitor", "out", "new.csv"]) == 0
    printed = capsys.readouterr().out.partition("\n\n")[0].splitlines()
    assert printed[1] == "So far the model erred on 25 rows of 412."
    assert printed[2] == "Error so far: 6.1% of 412 rows, against a certified 8.04%. No alarm."
    for folder, form in zip(folders, forms, strict=True):
        found = gibbscert.monitor(folder, *form)
        assert str(found).splitlines()[1:] == printed[1:]
        assert (found.counted, found.alarmed) == (412, False)
        assert found.watched[0][1:] == (412, 25 / 412, False)


def test_equal_small_batches_all_count_and_known_ids_do_not(out):
    row = {"label": [1], "prediction": [1]}
    assert [gibbscert.monitor(out, row).counted for _ in range(3)] == [1, 1, 1]
    assert [gibbscert.monitor(out, batch(9, 1, 1000), id="key").counted for _ in "ab"] == [9, 0]


@pytest.mark.parametrize(
    ("rows", "y", "cause"),
    [
        (np.zeros((5, 2)), np.zeros(5), "one prediction for each row"),
        (np.zeros(5), np.zeros(4), "one label for each row"),
        ({"label": [0, 1], "prediction": [0]}, None, "one value a row"),
        ({"label": [0], "prediction": [0]}, [1], "given twice"),
        ({"label": [], "prediction": []}, None, "no rows"),
        ({"label": [0], "answer": [0]}, None, "no column 'prediction'"),
        ("t.csv", [1], "its own labels"),
    ],
)
def test_a_bad_batch_is_refused(out, rows, y, cause):
    with pytest.raises(gibbscert.GibbscertError, match=cause):
        gibbscert.monitor(out, rows, y)
    assert not (out / "monitor").exists()


def test_the_history_is_bounded_and_loses_no_row(out, monkeypatch):
    monkeypatch.setattr(watch, "MOST_POINTS", 4)
    for k, rows in enumerate([100, 10, 20, 100, 30, 5], 1):
        gibbscert.monitor(out, batch(rows, 1, 1000 * k), id="key")
    totals = [(each["seen"], each["sum"]) for each in history(out)]
    assert totals == [(130, 3), (230, 4), (260, 5), (265, 6)]


def test_the_page_draws_each_batch_against_the_bound(out):
    assert "No alarm" in gibbscert.monitor(out, batch(200, 10, 1000), id="key").report()
    found = gibbscert.monitor(out, batch(200, 80, 2000))
    page = (out / "monitor/report.html").read_text()
    assert found.alarmed and found.page == out / "monitor/report.html"
    assert page.index("&lt;i&gt;loans") < page.index("Alarm: a certified") and "<i>" not in page
    dots = re.findall(r'class="batch" cx="([\d.]+)%" cy="([\d.]+)%"', page)
    assert dots == [("50.0", "87.5"), ("100.0", "0.0")]  # 5% and 40%, on an axis to 40%
    bound = float(re.findall(r'class="mark" x2="100%" y1="([\d.]+)%"', page)[0])
    assert bound == pytest.approx(100 - found.watched[0].statement["value"] / 0.004, abs=0.01)


def test_a_users_own_file_is_kept_and_the_batch_counts(out):
    (out / "monitor").mkdir()
    (out / "monitor/report.html").write_text("mine")
    with pytest.warns(UserWarning, match="page was not written"):
        assert gibbscert.monitor(out, batch(20, 1, 1000)).counted == 20
    assert (out / "monitor/report.html").read_text() == "mine"


def test_a_state_of_format_4_starts_its_history_with_what_it_had_counted(tmp_path):
    shutil.copytree(ROOT / "tests/artifacts/format_4_audits", tmp_path, dirs_exist_ok=True)
    [file] = (tmp_path / "alarmed/monitor").glob("*.h5")
    before = hdf5.read(file, "monitor").meta["tracks"][0]
    found = gibbscert.monitor(tmp_path / "alarmed", {"label": ["ill"], "prediction": ["ill"]})
    first, second = history(tmp_path / "alarmed")
    assert (first["seen"], first["sum"], first["date"]) == (before["seen"], before["sum"], None)
    assert second["seen"] == before["seen"] + 1 and found.alarmed


def test_a_network_takes_a_frame_as_it_takes_a_file(tabled, tmp_path):
    new = patients(300)[240:]
    new.to_csv(tmp_path / "new.csv", index=False)
    of_file, of_frame = (
        gibbscert.monitor(shutil.copytree(tabled, tmp_path / name), rows)
        for name, rows in (("file", tmp_path / "new.csv"), ("frame", new))
    )
    assert of_frame.watched == of_file.watched and of_frame.counted > 0


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_network_of_arrays_takes_arrays(tmp_path):
    x = np.random.default_rng(0).normal(size=(260, 3))
    y = (x[:, 0] > 0).astype(int)
    settings = {"methods": ["holdout"], "deliver": "holdout", "holdout": {"steps": 20}}
    result = gibbscert.certify(nn.Linear(3, 2), x[:200], y[:200], out=tmp_path, **settings)
    answers = result.network(result.network.encode(x[200:])).argmax(1).numpy()
    monitor = partial(gibbscert.monitor, tmp_path, model=nn.Linear(3, 2))
    assert monitor(x[200:]).counted == 0
    assert monitor(x[200:230], y[200:230]).counted == 30
    found = monitor(pd.DataFrame(x[230:]), y[230:])
    assert found.watched[0][1:3] == (60, np.mean(answers != y[200:]))


def test_delta_and_alpha_may_be_typed_in_percent(out, capsys):
    assert main(["audit", "t.csv", "--delta", "2.5%"]) == 0
    assert "at least 97.5%" in capsys.readouterr().out
    assert gibbscert.audit(value=np.arange(50) < 5, delta="2.5%").delta == 0.025
    batch(50, 3, 1000).to_csv("new.csv", index=False)
    assert main(["monitor", "out", "new.csv", "--alpha", "1%", "--id", "key"]) == 0
    assert "is at most 1%." in str(gibbscert.monitor(out, batch(50, 3, 2000), alpha="1%"))
    assert main(["audit", "t.csv", "--delta", "500%"]) == 2
