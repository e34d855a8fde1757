import io

import numpy as np
import pandas as pd
import pytest

import gibbscert
from gibbscert.cli.main import main
from gibbscert.config.resolve import resolve
from gibbscert.pipeline import Pipeline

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
