import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from gibbscert.config.schema import Conv
from gibbscert.nn.compute.backends.autograd import Risk
from gibbscert.nn.compute.backends.convolution import ConvRisk
from gibbscert.nn.compute.backends.perceptron import PerceptronRisk
from gibbscert.nn.compute.energies import make_risk
from gibbscert.nn.cross_entropy import BoundedLoss
from gibbscert.nn.layout import Layout
from gibbscert.nn.networks import Network
from gibbscert.nn.scores import calibration_error, mean_losses
from gibbscert.nn.usermodules.copies import copy_of


def problem(seed, sparse, hidden, activation, conv, chains, **options):
    generator = np.random.default_rng(seed)
    x = generator.standard_normal((37, 2, 9, 8))
    x = np.where(generator.random(x.shape) < 0.85, -0.4, x) if sparse else x
    layout = Layout(Network((2, 9, 8), 3, hidden, activation, conv, **options))
    weights = torch.tensor(generator.standard_normal((chains, layout.size)) * 0.3).float()
    return layout, torch.tensor(x).float(), torch.tensor(generator.integers(3, size=37)), weights


def by_autograd(layout, loss, x, y, weights):
    weights = weights.double().requires_grad_()
    logits = torch.stack([layout.logits(w, x.double()) for w in weights])
    p = (-functional.cross_entropy(logits.mT, y.expand(len(weights), -1), reduction="none")).exp()
    q = p.clamp_min(loss.p_min) if loss.floor == "hard" else loss.p_min + (1 - loss.p_min) * p
    total = q.log().sum(1) / math.log(loss.p_min)
    return logits.detach().mT, total.detach(), torch.autograd.grad(total.sum(), weights)[0]


@given(
    seed=st.integers(0, 1000),
    sparse=st.booleans(),
    hidden=st.sampled_from([[], [5], [4, 6], [130]]),
    activation=st.sampled_from(["relu", "tanh", "sigmoid"]),
    chains=st.integers(1, 3),
    loss=st.sampled_from([BoundedLoss(), BoundedLoss(0.1), BoundedLoss(0.1, "soft")]),
    kind=st.sampled_from([PerceptronRisk, PerceptronRisk, Risk]),
)
def test_gradients_match_autograd(seed, sparse, hidden, activation, chains, loss, kind):
    layout, x, y, weights = problem(seed, sparse, hidden, activation, None, chains)
    risk = kind(layout, loss, x, y, 3, block_rows=16)
    found = risk.logits(weights), *risk.total(weights)
    for ours, exact in zip(found, by_autograd(layout, loss, x, y, weights), strict=True):
        torch.testing.assert_close(ours.double(), exact, atol=2e-4, rtol=1e-4)


def layers(**keys):
    choices = {"padding": [0, 1], "pooling": ["sum", "gaussian"], "power": [1, 0.5, 0.35], **keys}
    drawn = {key: st.sampled_from(values) for key, values in choices.items()}
    return st.builds(Conv, **drawn).map(Conv.as_json)


@given(
    seed=st.integers(0, 1000),
    first=layers(filters=[3], kernel=[2, 3], stride=[1, 2], pool=[1], grid=[3, 9]),
    second=st.none() | layers(filters=[2], kernel=[1, 2], stride=[1, 2], pool=[1], grid=[2]),
    pool=st.integers(1, 2),
    hidden=st.sampled_from([[], [5]]),
    activation=st.sampled_from(["relu", "sigmoid"]),
    options=st.fixed_dictionaries({"bias": st.booleans(), "unit_length": st.booleans()}),
    chains=st.integers(1, 2),
)
def test_convolutions_match_autograd(
    seed, first, second, pool, hidden, activation, options, chains
):
    conv = [first, second] if second else first | {"pool": pool}
    layout, x, y, weights = problem(seed, False, hidden, activation, conv, chains, **options)
    risk = ConvRisk(layout, BoundedLoss(0.1, "soft"), x, y, 3, block_rows=16)
    found = risk.logits(weights), *risk.total(weights)
    exact = by_autograd(Layout(copy_of(layout.module).double()), risk.loss, x, y, weights)
    for ours, theirs in zip(found, exact, strict=True):
        assert (ours - theirs).norm() <= 2e-3 * theirs.norm() + 1e-5


def test_a_blank_image_has_a_finite_gradient_and_max_pooling_takes_autograd():
    conv = Conv(kernel=3, stride=1, pooling="gaussian", power=0.5).as_json()
    layout, x, y, weights = problem(0, False, [], "relu", conv, 1, bias=False, unit_length=True)
    one, three = (make_risk(layout, BoundedLoss(), 0 * x, y, 3, threads) for threads in (1, 3))
    assert type(one) is ConvRisk
    assert one.logits(weights).abs().max() < 0.01
    assert one.total(weights)[1].isfinite().all()
    assert torch.equal(one.total(weights)[1], three.total(weights)[1])
    layout = problem(0, False, [], "relu", conv | {"pooling": "max"}, 1)[0]
    assert type(make_risk(layout, BoundedLoss(), x, y, 3)) is Risk


def test_threads_change_no_bit():
    layout, x, y, weights = problem(0, True, [4, 6], "relu", None, 2)
    one, three = (
        PerceptronRisk(layout, BoundedLoss(), x, y, 3, 5, t).total(weights) for t in (1, 3)
    )
    assert all(map(torch.equal, one, three))


def test_other_activations_fall_back_to_autograd():
    layout, x, y, _ = problem(0, False, [4], "gelu", None, 1)
    assert type(make_risk(layout, BoundedLoss(), x, y, 3)) is Risk


@pytest.mark.parametrize(
    ("inputs", "hidden", "classes", "size"),
    [(784, [20], 2, 15742), (196, [128, 128], 10, 43018), (784, [128, 128], 10, 118282)],
)
def test_the_thesis_networks(inputs, hidden, classes, size):
    assert Layout(Network([inputs], classes, hidden)).size == size


def test_scores():
    logits = torch.tensor([[[50.0, -50, torch.nan, 0], [-50, 50, 0, 0]]])
    losses = mean_losses(logits, torch.tensor([0, 0, 0, 1]), BoundedLoss())
    assert float(losses["zero_one"]) == 0.75
    assert float(losses["cross_entropy"]) == pytest.approx((2 + math.log(2) / math.log(1e4)) / 4)
    probabilities = torch.tensor([[[0.9, 0.9, 0.3, 0.3], [0.1, 0.1, 0.7, 0.7]]])
    ece = calibration_error(probabilities, torch.tensor([0, 1, 1, 1]))
    assert float(ece) == pytest.approx((0.4 + 0.3) / 2)
