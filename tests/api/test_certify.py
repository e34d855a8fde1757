import copy

import numpy as np
import pytest
import torch
from torch import nn

import gibbscert
from gibbscert.base.errors import GibbscertError
from gibbscert.methods.verification.verify import verify
from gibbscert.report.wording import baseline
from tests.support import pipeline

pytestmark = pytest.mark.slow

QUICK = {"anneal": {"steps": 40, "pilot_steps": 20, "checkpoints": 4}, "device": "cpu"}
FIXED = {**QUICK, "prior": {"variance": 0.3}}
X = np.random.default_rng(0).standard_normal((300, 16)).astype(np.float32)
Y = (X[:, :8].sum(1) > 0).astype(int)


class Odd(nn.Module):
    """A convolution, norm layers, an in-place activation, a bare parameter and a cast."""

    def __init__(self):
        super().__init__()
        conv = nn.Conv2d(1, 3, 3, padding=1), nn.BatchNorm2d(3), nn.ReLU(inplace=True)
        self.body = nn.Sequential(*conv, nn.Flatten(), nn.Dropout(), nn.LayerNorm(48))
        self.head, self.shift = nn.Linear(48, 2, bias=False), nn.Parameter(torch.zeros(2))
        self.unused = nn.Linear(2, 2)

    def forward(self, x):
        return self.head(self.body(x.float().view(-1, 1, 4, 4))) + self.shift


def test_any_module_is_certified_and_left_as_it_was(tmp_path):
    model = Odd().eval()
    before = copy.deepcopy(model.state_dict())
    result = gibbscert.certify(model, X, Y, out=tmp_path, **FIXED)
    error = (result.network(torch.tensor(X)).argmax(1).numpy() != Y).mean()
    assert error == pytest.approx(result.certificate["methods"]["annealed"]["train"]["zero_one"])
    assert error < result.value < 1
    assert all(torch.equal(before[name], value) for name, value in model.state_dict().items())
    assert verify(tmp_path, Odd()) == []
    with pytest.raises(GibbscertError, match="model="):
        gibbscert.load(tmp_path)


def test_trained_weights_and_statistics_leave_no_trace_unless_declared():
    fresh, trained = (nn.Sequential(nn.BatchNorm1d(16), nn.Linear(16, 2)) for _ in range(2))
    trained(torch.tensor(X) + 3)
    trained[1].weight.data = torch.tensor([[-2.0] * 8 + [0] * 8, [2.0] * 8 + [0] * 8])
    a, b = (gibbscert.certify(model.eval(), X, Y, **FIXED) for model in (fresh, trained))
    assert a.certificate["certificates"] == b.certificate["certificates"]
    trained[0].reset_running_stats()
    declared = gibbscert.certify(trained, X, Y, pretrained=True, **FIXED)
    assert declared.value < a.value
    assert declared.certificate["prior"]["mean"] == "pretrained"
    assert any(
        "pretrained" in each for each in declared.certificate["certificates"][0]["assumptions"]
    )


def test_the_search_is_paid_for_by_every_method():
    settings = {**QUICK, "search": {"steps": 20}, "mfvi": {"epochs": 2, "draws": 8}}
    labels = np.array(["no", "yes"])[Y]
    result = gibbscert.certify(
        nn.Linear(16, 2), X, labels, methods=["mfvi"], candidates=5, **settings
    )
    section = result.certificate["methods"]["annealed"]
    assert (
        section["selection_cost"] > section["beta_1"]["selection_cost"] == pytest.approx(np.log(15))
    )
    assert result.certificate["certificates"][-1]["selection_cost"] == pytest.approx(np.log(15))
    assert result.network.classes == ["no", "yes"]


@pytest.mark.filterwarnings("ignore:.*duplicates")
def test_token_inputs_and_a_certificate_no_better_than_guessing():
    model = nn.Sequential(nn.Embedding(5, 2), nn.Flatten(), nn.Linear(6, 3))
    tokens = torch.tensor(np.random.default_rng(1).integers(5, size=(300, 3)))
    result = gibbscert.certify(model, tokens, 2 * Y, **FIXED)
    assert result.network(tokens).shape == (300, 3)
    assert "no better" in baseline(result.certificate)


class Applies(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.linear, self.function = nn.Linear(16, 2), function

    def forward(self, x):
        return self.linear(self.function(x))


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (nn.Sequential(nn.Dropout(), nn.Linear(16, 2)), "dropout in training mode"),
        (nn.Sequential(nn.BatchNorm1d(16), nn.Linear(16, 2)), "batch norm"),
        (Applies(nn.BatchNorm1d(16, track_running_stats=False)).eval(), "batch norm"),
        (Applies(nn.functional.dropout), "random numbers"),
        (Applies(lambda x: x - x.mean(0)), "other rows"),
        (nn.Sequential(nn.Linear(16, 4), nn.Unflatten(1, (2, 2))), "one logit per class"),
        (nn.Linear(5, 2), r"shape \[8, 16\]"),
    ],
)
def test_unfit_modules_are_refused_with_the_reason(model, reason):
    with pytest.raises(GibbscertError, match=reason):
        gibbscert.certify(model, X, Y, **FIXED)


def test_a_network_too_large_for_memory(tmp_path):
    with pytest.raises(GibbscertError, match="GB of memory"):
        pipeline(tmp_path, {"model": {"hidden": [10**6, 10**6]}}).make("prior.h5")


@pytest.mark.parametrize(
    "model",
    [
        {"hidden": [], "conv": {"filters": 4, "kernel": 3, "stride": 1}},
        {"hidden": [5], "activation": "gelu"},
        {"hidden": [], "factory": "my_networks:build"},
    ],
)
def test_the_config_takes_other_networks(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    source = "from torch.nn import *\n"
    source += "def build(classes): return Sequential(Flatten(), Linear(64, classes))"
    (tmp_path / "my_networks.py").write_text(source)
    certificate = pipeline(tmp_path, {"model": model, "methods": ["annealed"]}).certificate()
    assert certificate["methods"]["annealed"]["train"]["zero_one"] < 0.5
    assert verify(tmp_path) == []


def test_another_function_of_the_same_shapes_is_not_taken_for_the_certified_one(tmp_path, capsys):
    small = {"betas": [1], "hmc": {"draws": 4, "warmup": 2, "prior_draws": 4}, **FIXED}
    for function in (torch.tanh, torch.relu):
        gibbscert.certify(Applies(function), X, Y, out=tmp_path, methods=["gibbs"], **small)
    assert "Continuing" not in capsys.readouterr().err
    with pytest.raises(GibbscertError, match="another function"):
        gibbscert.load(tmp_path, Applies(torch.tanh))
    with pytest.raises(GibbscertError, match=r"shape \[16\]"):
        gibbscert.load(tmp_path, Applies(torch.relu))(torch.zeros(3, 2, 8))


def test_a_factorys_random_constants_are_the_same_in_every_job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "projecting.py").write_text(
        "import torch\nfrom tests.api.test_certify import Applies\n"
        "def build():\n p = torch.randn(64, 16) / 8\n return Applies(lambda x: x.flatten(1) @ p)\n"
    )
    model = {"hidden": [], "factory": "projecting:build"}
    changes = {"model": model, "data": {"binary": True}, "methods": ["annealed"]}
    pipeline(tmp_path, {**changes, "constants": ["function"]}).certificate()
    assert verify(tmp_path) == []
