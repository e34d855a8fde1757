import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression

import gibbscert
from gibbscert.base import hdf5
from gibbscert.config.resolve import resolve
from gibbscert.methods.holdout import committee, linear
from gibbscert.methods.holdout.folds import Folded
from gibbscert.methods.holdout.spec import TrainHoldout
from gibbscert.methods.verification.verify import verify
from gibbscert.nn.layout import Layout
from gibbscert.nn.networks import Network
from gibbscert.report.wording import headline
from gibbscert.run.pipeline import Pipeline
from tests.support import patients


def folded(rows=90, classes=3, weighted=False):
    generator = np.random.default_rng(0)
    x = generator.standard_normal((rows, 4))
    y = (x[:, :classes] + generator.gumbel(size=(rows, classes))).argmax(1)
    weights = torch.tensor(1 + weighted * (y == 0)).float()
    fold = torch.arange(rows) % 3
    return Folded(torch.tensor(x).float(), torch.tensor(y), weights, fold, 3, classes)


@pytest.mark.parametrize("weighted", [False, True])
def test_each_linear_fit_is_the_optimum_on_its_own_rows(monkeypatch, weighted):
    monkeypatch.setattr(linear, "PENALTIES", (2.0,))
    rows = folded(weighted=weighted)
    found, x = linear.fitted_linear(rows), np.c_[rows.x, np.full(90, linear.BIAS_INPUT)]

    def optimum(own):
        model = LogisticRegression(C=1 / 2, fit_intercept=False, tol=1e-9)
        return model.fit(x[own], rows.y[own], sample_weight=rows.weights[own]).decision_function(x)

    assert rows.x @ found.weight.T + found.bias == pytest.approx(optimum(slice(None)), abs=0.02)
    out = rows.fold.numpy() == 1
    assert found.left_out[out] == pytest.approx(optimum(~out)[out], abs=0.02)
    assert found.left_out[out] != pytest.approx(optimum(slice(None))[out], abs=0.02)


@pytest.mark.parametrize("share", [0.25, 1.0])
def test_the_merged_network_computes_the_blend(share):
    torch.manual_seed(0)
    networks = [(torch.randn(5, a, b), torch.randn(5, 1, b)) for a, b in ((6, 7), (7, 8), (8, 3))]
    straight = linear.Linear(torch.randn(3, 4), torch.randn(3), None, [])
    hidden = x = torch.randn(20, 6)
    for depth, (weight, bias) in enumerate(networks):
        hidden = (hidden.relu() if depth else hidden) @ weight + bias
    blend = share * hidden.mean(0) + (1 - share) * (x[:, :4] @ straight.weight.T + straight.bias)
    weights = torch.cat([part.flatten() for part in committee.merged(networks, straight, share)])
    made = Layout(Network((6,), 3, [5 * 7 + 6, 5 * 8 + 6])).logits(weights, x)
    torch.testing.assert_close(made, blend, atol=1e-4, rtol=1e-4)


def holding_out(folder, frame, data=(), **keys):
    frame.to_csv(folder / "t.csv", index=False)
    data = {"train": str(folder / "t.csv"), "label": "outcome", **dict(data)}
    own = {"data": data, "methods": ["holdout"], "deliver": "holdout", **keys}
    run = Pipeline(resolve({"experiments": {"t": own}}).run("t"), "t", folder, device="cpu")
    run.data()
    return run


@pytest.mark.slow
def test_it_learns_stripes_that_no_line_separates(tmp_path):
    x = np.random.default_rng(0).uniform(-1, 1, (1500, 2))
    frame = pd.DataFrame(x, columns=["a", "b"]).assign(outcome=np.sin(9 * x[:, 0]) * x[:, 1] > 0)
    certificate = holding_out(tmp_path, frame).certificate()
    assert certificate["methods"]["holdout"]["model"]["periodic"]["columns"] == [0, 1]
    assert headline(certificate)["value"] < 0.12
    assert verify(tmp_path) == []
    assert gibbscert.load(tmp_path)(torch.tensor([[0.17, 0.8], [0.52, 0.8]])).argmax(
        1
    ).tolist() == [1, 0]


@pytest.mark.slow
@pytest.mark.parametrize("balance", [False, True])
def test_no_row_of_a_held_out_group_reaches_it(tmp_path, balance):
    run = holding_out(tmp_path, patients(), {"group": "patient"}, balance=balance)
    before = hdf5.read(run.make(TrainHoldout.at()), "trained")
    data = hdf5.read(tmp_path / "data.h5", "data")
    held = {"train": before["held"], "companions": np.isin(data["companions/of"], before["held"])}
    for part, rows in held.items():
        data[f"{part}/y"][rows] = 1 - data[f"{part}/y"][rows]
        data[f"{part}/x"][rows] += 1
    hdf5.write(tmp_path / "data.h5", "data", data.arrays, data.meta)
    run.do(run.stage_for(TrainHoldout.at()))
    after = hdf5.read(tmp_path / TrainHoldout.at(), "trained")
    assert "left_out/logits" in before.arrays
    assert all(np.array_equal(before[name], after[name]) for name in before.arrays)


def test_the_slice_trains_and_is_never_certified(tmp_path):
    holding_out(tmp_path, patients(), {"drop": ["patient"], "independent": True})
    data = hdf5.read(tmp_path / "data.h5", "data")
    doses = [set(data[f"{part}/x"][:, 0]) for part in ("slice", "train")]
    assert len(data["slice/y"]) == data.meta["held_out"] == 240 - data.meta["n"]
    assert doses[0].isdisjoint(doses[1])


@pytest.mark.parametrize(
    "keys",
    [{"holdout": {"steps": 5}}, {"model": {"hidden": [3]}}, {"model": {"activation": "tanh"}}],
)
def test_a_config_that_names_the_network_or_its_training_gets_that(tmp_path, keys):
    run = holding_out(tmp_path, patients(), {"group": "patient"}, **keys)
    assert not run.stage_for(TrainHoldout.at()).settings().committee
