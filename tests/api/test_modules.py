"""The stated train error is that of the network which the user gets."""

import pytest
import torch
from torch import nn

import gibbscert
from gibbscert.base.errors import GibbscertError
from gibbscert.methods.annealed import certify as certify_annealed
from gibbscert.methods.annealed import pilot
from gibbscert.methods.verification.verify import verify
from gibbscert.nn.delivery.network import CertifiedNetwork
from tests.api.zoo import MODULES, QUICK, Around, X, Y, certify, train_error

pytestmark = pytest.mark.slow


def error_of(network):
    return (network(torch.tensor(X)).argmax(1).numpy() != Y).mean()


@pytest.mark.parametrize("name", MODULES)
def test_the_train_error_is_the_delivered_networks(name, tmp_path):
    result = certify(MODULES[name]().eval(), out=tmp_path, anneal={**QUICK["anneal"], "steps": 24})
    loaded = gibbscert.load(tmp_path, MODULES[name]())
    with torch.no_grad():
        assert error_of(result.network) == pytest.approx(train_error(result))
    assert error_of(loaded) == pytest.approx(train_error(result))
    assert train_error(result) < min(0.5, result.value)
    assert verify(tmp_path, MODULES[name]()) == []


def test_logits_that_tie_in_float32_count_as_errors():
    result = certify(Around(lambda x, layer: layer(x) + 1e8, nn.Linear(8, 2)))
    assert result.value >= train_error(result) >= error_of(result.network) > 0.3


def test_a_stored_network_that_is_another_function_gets_no_certificate(monkeypatch, tmp_path):
    honest = CertifiedNetwork.logits
    monkeypatch.setattr(CertifiedNetwork, "logits", lambda self, x: honest(self, 1.1 * x))
    with pytest.raises(GibbscertError, match="more than rounding"):
        certify(nn.Linear(8, 2), out=tmp_path)
    assert not list(tmp_path.rglob("certificate.json"))


def test_a_higher_delivered_count_is_the_one_that_is_certified(monkeypatch, tmp_path):
    honest = certify_annealed.logits_as_loaded

    def worse(*arguments):
        delivered = honest(*arguments)
        logits, y = delivered.computations, delivered.y
        tied = logits[0] * (torch.arange(len(y)) % 20 >= 9)[:, None].numpy()
        return delivered._replace(computations=[tied, *logits])

    monkeypatch.setattr(certify_annealed, "logits_as_loaded", worse)
    result = certify(nn.Linear(8, 2), out=tmp_path)
    assert result.value > train_error(result) >= 0.45
    assert sum(result.certificate["methods"]["annealed"]["classes"]["errors"]) >= 54
    assert verify(tmp_path, nn.Linear(8, 2)) == []


def test_the_callers_modes_change_nothing_and_are_put_back():
    plain = certify(nn.Linear(8, 2)).value
    with torch.inference_mode():
        assert certify(nn.Linear(8, 2)).value == plain
    precision = torch.backends.fp32_precision
    try:
        torch.set_default_dtype(torch.float64)
        torch.backends.fp32_precision = "tf32"
        assert certify(nn.Linear(8, 2)).value == plain
        assert (torch.get_default_dtype(), torch.backends.fp32_precision) == (torch.float64, "tf32")
    finally:
        torch.set_default_dtype(torch.float32)
        torch.backends.fp32_precision = precision


def test_an_exported_network_takes_any_batch_size():
    network, rows = certify(nn.Linear(8, 2)).network, torch.tensor(X)
    exported = torch.export.export(
        network, (rows[:4],), dynamic_shapes=[{0: torch.export.Dim("n")}]
    )
    assert torch.equal(exported.module()(rows), network(rows))


def mode_dependent():
    return Around(lambda x, layer: layer(x) * (1 + torch.is_grad_enabled()), nn.Linear(8, 2))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (mode_dependent, "with autograd and another without"),
        pytest.param(
            lambda: torch.jit.script(nn.Linear(8, 2)),
            "TorchScript",
            marks=pytest.mark.skipif(
                not hasattr(torch.jit, "script"), reason="torch has dropped it"
            ),
        ),
        (lambda: nn.Sequential(nn.Linear(8, 1), nn.Sigmoid()), "sigmoid"),
        (lambda: nn.Embedding(5, 2, max_norm=1), "max_norm"),
        (lambda: Around(lambda x, layer: layer(x).argmax(1), nn.Linear(8, 2)), "floating-point"),
        (lambda: Around(lambda x, layer: layer(x).detach(), nn.Linear(8, 2)), "differentiate"),
        (nn.Identity, "no parameters"),
    ],
)
def test_what_cannot_work_is_refused_by_its_cause_before_sampling(build, cause, monkeypatch):
    monkeypatch.setattr(pilot, "run", None)
    with pytest.raises(GibbscertError, match=cause):
        certify(build())
