"""Nothing that saw the rows gets into the prior."""

import pandas as pd
import pytest
import torch
from torch import nn
from torch.nn.utils import prune

from gibbscert.base.errors import GibbscertError
from tests.api import zoo
from tests.api.zoo import X, Y, certify

pytestmark = pytest.mark.slow


def trained(build, seed):
    torch.manual_seed(seed)
    model = build()
    optimiser = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], 0.3)
    for _ in range(5):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(torch.tensor(X) + seed), torch.tensor(Y)).backward()
        optimiser.step()
    return model.eval()


@pytest.mark.filterwarnings("ignore:Pruning")
@pytest.mark.parametrize(
    "build",
    [zoo.pruned, zoo.spectral, zoo.orthogonal, zoo.batch_norm],
)
def test_two_trainings_give_the_same_certificate(build):
    first, second = (certify(trained(build, seed)) for seed in (1, 2))
    assert first.certificate["certificates"] == second.certificate["certificates"]


def test_a_pruning_mask_is_reset_with_a_warning_and_kept_if_pretrained():
    with pytest.warns(UserWarning, match="weight_mask"):
        assert certify(zoo.pruned()).network.network.weight_mask.all()
    model = zoo.pruned()
    kept = certify(model, pretrained=True).network.network.weight_mask
    assert torch.equal(kept, model.weight_mask)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_observer_is_refused_with_the_way_on():
    model = nn.Sequential(torch.ao.quantization.MinMaxObserver(), nn.Linear(8, 2))
    with pytest.raises(GibbscertError, match=r"'0'.*MinMaxObserver.*pretrained=True"):
        certify(model)


class Encoded(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("position", torch.arange(8.0).sin())
        self.gains, self.head = [torch.full((8,), 2.0)], nn.Linear(8, 2)

    def forward(self, x):
        return self.head(x * self.gains[0] + self.position)


def test_other_state_is_refused_unless_it_is_named_and_then_assumed():
    with pytest.raises(GibbscertError, match=r"their values: 'gains'\. .*`constants`"):
        certify(Encoded(), constants=["position"])
    result = certify(Encoded(), constants=["position", "gains"])
    assert torch.equal(result.network.network.position, Encoded().position)
    assert any("'position', 'gains'" in each for each in result.certificate["assumptions"])
    assert not result.certificate["warnings"]
    with pytest.raises(GibbscertError, match="Did you mean 'position'"):
        certify(Encoded(), constants=["positon"])


def read_directly(change):
    layer = nn.Linear(8, 2)
    change(layer)
    return zoo.Around(lambda x, a, b: b(x @ a.weight.T), layer, nn.Linear(2, 2))


def through_a_closure():
    layer = nn.Linear(8, 2)
    return zoo.Around(lambda x, _, head: head(layer(x)), layer, nn.Linear(2, 2))


def pruned_attention():
    attention = nn.MultiheadAttention(4, 1, batch_first=True)
    prune.l1_unstructured(attention.out_proj, "weight", 0.2)
    return zoo.Around(lambda x, a: a(*[x.view(-1, 2, 4)] * 3)[0][:, 0, :2], attention)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: read_directly(lambda a: prune.l1_unstructured(a, "weight", 0.2)), "0.weight"),
        (lambda: read_directly(nn.utils.weight_norm), "0.weight"),
        (pruned_attention, "out_proj.weight"),
        (through_a_closure, "lambda"),
    ],
)
def test_weights_that_sampling_would_not_reach_are_refused(build, cause):
    with pytest.raises(GibbscertError, match=cause):
        certify(build())


SHIFT = torch.ones(8)


class Scattered(nn.Linear):
    gains = torch.full((8,), 2.0)

    def __init__(self):
        super().__init__(8, 2)
        self.means = pd.Series(X.mean(0))

    def forward(self, x):
        return super().forward(x * self.gains + SHIFT - torch.tensor(self.means.to_numpy()))


def test_state_on_a_class_in_a_series_or_in_a_global_is_named():
    with pytest.raises(GibbscertError, match="'gains', 'means', 'global_8'"):
        certify(Scattered())
