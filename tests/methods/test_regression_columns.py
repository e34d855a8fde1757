"""`certify` with intervals whose widths vary, and with another model's column."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import torch

import gibbscert
from gibbscert.cli.main import main
from gibbscert.measures.decisions import Decisions
from gibbscert.measures.outputs import of_regressor
from gibbscert.methods.holdout.widths import fitted_ends
from gibbscert.nn.delivery import rules

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"holdout": {"hidden": [[]], "penalty": [1.0], "steps": 150}}


def noisy(rows, seed, noise=1.0):
    """The noise is 20 times as large at one end of `b` as at the other. `old` is a worse model."""
    generator = np.random.default_rng(seed)
    a, b = generator.uniform(-1.5, 1.5, (2, rows))
    y = 5 * a + noise * np.exp(b) * generator.normal(size=rows)
    return pd.DataFrame({"a": a, "b": b, "old": 2 * a, "y": y})


def test_the_fitted_widths_follow_the_noise_and_stay_finite():
    rows = torch.tensor(noisy(2000, 0).to_numpy(), dtype=torch.float32)
    ends = fitted_ends(rows[:, :2], 5 * rows[:, 0], rows[:, 3], 0.9)
    x = torch.tensor([[0, -1.0], [0, 1.0], [0, 1e6]])
    low, high, _ = ends(x, torch.zeros(3, 1)).detach().T
    assert (high - low)[:2].tolist() == pytest.approx(2 * 1.645 * np.exp([-1, 1]), rel=0.15)
    assert (high - low)[2] < 30
    exact = fitted_ends(rows[:, :2], rows[:, 3], rows[:, 3], 0.9)
    assert not exact(x, torch.zeros(3, 1)).any()


def test_an_interval_holds_its_prediction_and_a_narrower_one_is_a_departure():
    logits, target = np.array([[-3.0, 3.0, 0.0], [-0.5, 0.5, 0.0]]), {"centre": 10, "spread": 2}
    outputs = rules.applied(logits, {"margin": -2.0}, target)
    assert (outputs["low"].tolist(), outputs["high"].tolist()) == ([6, 10], [14, 10])
    certified = Decisions(of_regressor([logits], np.zeros(2), None, 10, 2), {"margin": -2.0})
    assert rules.departures(outputs, certified) == 0
    assert rules.departures({**outputs, "high": outputs["high"] - [0.01, 0]}, certified) == 1


@pytest.mark.slow
def test_the_command_certifies_predicts_exports_verifies_and_watches(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    noisy(1500, 0).to_json("t.jsonl", orient="records", lines=True)
    noisy(500, 1).to_csv("new.csv", index=False)
    noisy(500, 1).drop(columns=["old", "y"]).to_csv("inputs.csv", index=False)
    noisy(500, 2, noise=4).to_csv("wild.csv", index=False)
    (tmp_path / "quick.yaml").write_text(json.dumps(QUICK))
    asked = "--regression --coverage 0.9 --against old --clip 8 --require difference<=0"
    certify = f"certify t.jsonl --label y --out out --settings quick.yaml --cores 1 {asked}"
    for line in (certify, "verify out", "predict out inputs.csv --out p.csv", "export out n.onnx"):
        assert main(line.split()) == 0, capsys.readouterr()
    network, predicted = gibbscert.load("out"), pd.read_csv("p.csv")
    assert [each["name"] for each in network.description["columns"]] == ["a", "b"]
    widths = predicted["high"] - predicted["low"]
    assert widths.max() > 5 * widths.min()
    assert noisy(500, 1)["y"].between(predicted["low"], predicted["high"]).mean() > 0.87
    low = network.outputs(network.encode("inputs.csv"))["low"].detach()
    assert low.numpy() == pytest.approx(predicted["low"], abs=1e-4)
    assert main(["monitor", "out", "new.csv"]) == 0
    assert "minus that of 'old'" in capsys.readouterr().out
    assert main(["monitor", "out", "wild.csv"]) == 1


@pytest.mark.slow
def test_an_estimator_takes_the_other_model_as_a_column_as_predictions_or_as_a_model():
    rows, found = noisy(400, 0), []
    x = rows[["a", "b"]]
    for inputs, against in (
        (rows.drop(columns="y"), "old"),
        (x, rows["old"]),
        (x, lambda x: 2 * x.a),
    ):
        model = gibbscert.CertifiedRegressor(coverage=0.8, clip=8, against=against, settings=QUICK)
        found.append(model.fit(inputs, rows["y"]).result_.interval("difference"))
        if isinstance(against, str):
            again = pickle.loads(pickle.dumps(model))
            assert np.array_equal(again.predict_interval(x), model.predict_interval(x))
    assert found[0] == found[1] == found[2] and found[0].high < 0


@pytest.mark.slow
def test_a_module_is_compared_with_the_other_model_on_the_held_out_rows():
    x = np.random.default_rng(0).normal(size=(600, 2)).astype(np.float32)
    y = np.where(x[:, 0] > 0, "yes", "no")
    settings = {"holdout": {"penalty": [1.0], "steps": 150}}
    result = gibbscert.certify(torch.nn.Linear(2, 2), x, y, against=y, **settings)
    own = [each for each in result.statements if each["measure"] == "difference"]
    assert own[0]["sum"] == (result.n + result.errors) / 2  # the other model is never wrong
    result.verify()
