import io
import resource
import subprocess
import sys
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import gibbscert
from gibbscert.cli.main import main
from gibbscert.config.resolve import resolve
from gibbscert.run.pipeline import Pipeline

ROWS = pd.DataFrame({"size": np.linspace(-2, 2, 80), "kind": ["small"] * 40 + ["large"] * 40})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("predict")
    ROWS.to_csv(folder / "rows.csv", index=False)
    experiment = {
        "data": {"train": str(folder / "rows.csv"), "label": "kind"},
        "model": {"hidden": []},
        "prior": {"variance": 3},
        "anneal": {"steps": 20, "pilot_steps": 10},
    }
    pipeline = Pipeline(resolve({"experiments": {"t": experiment}}).run("t"), "t", folder)
    pipeline.data()
    pipeline.certificate()
    (folder / "new.csv").write_text("Id;size;prediction\n007;-1,5;x\n=A1;1,5;y\n")
    return folder


def test_kept_columns_and_probabilities(folder, capsys):
    (folder / "ids.csv").write_text("Id;size\n007;-1,5\n=A1;1,5\n")
    flags = "--probabilities", "--keep", "id", "size"
    assert main(["predict", str(folder), str(folder / "ids.csv"), *flags]) == 0
    printed, notes = capsys.readouterr()
    table = pd.read_csv(io.StringIO(printed), dtype={"Id": str})
    assert table.iloc[:, :3].to_dict("list") == {
        "Id": ["007", "'=A1"],
        "size": ["'-1,5", "1,5"],
        "prediction": ["small", "large"],
    }
    expected = gibbscert.load(folder)([[-1.5], [1.5]]).softmax(1).detach()
    np.testing.assert_allclose(table[["probability_large", "probability_small"]], expected, 1e-5)
    assert "calibrated" in notes


@pytest.mark.parametrize(
    ("keep", "cause"),
    [(["name"], "no column 'name'"), (["Id", "prediction"], "its own column"), (["Id"], "unknown")],
)
def test_a_column_that_cannot_be_kept_is_named(folder, capsys, keep, cause):
    assert main(["predict", str(folder), str(folder / "new.csv"), "--keep", *keep]) == 2
    assert cause in capsys.readouterr().err


def test_without_a_header_a_kept_column_is_not_fed_to_the_network(folder, capsys):
    (folder / "bare.csv").write_text("7\n8\n")
    assert (
        main(["predict", str(folder), str(folder / "bare.csv"), "--no-header", "--keep", "1"]) == 2
    )
    assert "would be an input" in capsys.readouterr().err


def test_out_replaces_only_earlier_predictions_and_keeps_mode_and_link(folder, tmp_path):
    def predict(out):
        return main(["predict", str(folder), str(folder / "rows.csv"), "--out", str(out)])

    (private := tmp_path / "private.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(private)
    (leftover := tmp_path / ".private.csv.0123.part").touch()
    assert predict(link) == predict(link) == 0
    assert link.is_symlink() and private.stat().st_mode & 0o777 == 0o600 and not leftover.exists()
    assert len(pd.read_csv(private)) == len(ROWS)
    (tmp_path / "mine.csv").write_text("label,prediction\na,b\n")
    for file in (tmp_path / "mine.csv", folder / "certificate.json", folder / "data.h5"):
        before = file.read_bytes()
        assert predict(file) == 2 and file.read_bytes() == before


def test_kept_cells_are_copied_exactly_and_stay_text(folder, tmp_path):
    ids = [Decimal("12345678901234567891.00"), Decimal("1.50")]
    frame = pd.DataFrame({"size": [1.0, 2.0], "id": ids, "note": ["a\r=1+1", " Zu\u0308rich "]})
    frame.to_parquet(tmp_path / "new.parquet")
    flags = "--keep", "id", "note", "--out", str(tmp_path / "p.csv")
    assert main(["predict", str(folder), str(tmp_path / "new.parquet"), *flags]) == 0
    kept = pd.read_csv(tmp_path / "p.csv", dtype=str)
    assert (list(kept.id), list(kept.note)) == (list(map(str, ids)), list(frame.note))


@pytest.mark.slow
def test_output_that_is_cut_short_is_an_error(folder, tmp_path):
    pd.concat([ROWS] * 50).to_csv(tmp_path / "many.csv", index=False)
    with (tmp_path / "out.csv").open("w") as out:
        run = subprocess.run(
            [
                sys.executable,
                "-B",
                "-u",
                "-m",
                "gibbscert",
                "predict",
                folder,
                tmp_path / "many.csv",
            ],
            stdout=out,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192)),
        )
    assert run.returncode == 2 and "cut short" in run.stderr and "Traceback" not in run.stderr


def test_a_column_that_has_died_draws_a_warning_and_the_certified_rows_do_not(folder):
    network = gibbscert.load(folder)
    with warnings.catch_warnings(action="error"):
        network.encode(ROWS)
    for value in (0.0, np.nan):
        with pytest.warns(UserWarning, match="'size' are empty or hold one value"):
            network.encode(ROWS.assign(size=value))


@pytest.mark.parametrize(("terminal", "shown"), [(True, "\\x1b[2Jb,"), (False, "\x1b[2Jb,")])
def test_control_characters_stay_text_on_a_terminal(folder, capsys, monkeypatch, terminal, shown):
    (folder / "codes.csv").write_text("size,note\n1.5,\x1b[2Jb\n")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    assert main(["predict", str(folder), str(folder / "codes.csv"), "--keep", "note"]) == 0
    assert capsys.readouterr().out == f"note,prediction\n{shown}large\n"


def test_the_folder_of_an_audit_is_not_called_damaged(tmp_path, capsys):
    (table := tmp_path / "t.csv").write_text("label,prediction\n" + "a,a\nb,b\n" * 20)
    assert main(["audit", str(table), "--out", str(tmp_path / "a")]) == 0
    for command, file in (("predict", table), ("export", tmp_path / "m.pt2")):
        assert main([command, str(tmp_path / "a"), str(file)]) == 2
        assert "holds an audit" in (said := capsys.readouterr().err) and "elete" not in said
