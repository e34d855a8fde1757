import math

import pytest
import torch
from torch.distributions import Normal, kl_divergence

from gibbscert.base.streams import Streams
from gibbscert.sampling.mean_field import (
    LambdaBound,
    MeanFieldTrainer,
    Optimiser,
    WeightedKL,
    gaussian_kl,
)
from gibbscert.sampling.noise import Noise


def test_gaussian_kl():
    a, b, c, d = torch.rand(4, 9, generator=torch.Generator().manual_seed(0)) + 0.1
    torch.testing.assert_close(
        gaussian_kl(a, b, c, d), kl_divergence(Normal(a, b), Normal(c, d)).sum()
    )


@pytest.mark.parametrize(("name", "rate"), [("adam", 0.02), ("sgd", 3e-4)])
def test_it_finds_a_gaussian_posterior(name, rate):
    """300 copies of one problem, so that the optimiser's noise averages out."""
    prior, h, centre = (torch.zeros(300), torch.full((300,), 0.5)), 12.0, 1.0
    fit = MeanFieldTrainer(prior, WeightedKL(1.0), Optimiser(name, rate, 0.9, 1500))
    for _ in range(1500):
        fit.update(
            Noise(Streams(0)), lambda w: ((h * (w - centre) ** 2 / 2).sum(), h * (w - centre))
        )
    assert float(fit.mean.mean()) == pytest.approx(h * centre / (h + 4), abs=0.01)
    assert float(fit.scale.mean()) == pytest.approx((h + 4) ** -0.5, abs=0.01)


def test_the_lambda_objective_has_the_bounds_derivatives():
    point = torch.tensor([0.1, 40.0, 0.8], dtype=torch.float64, requires_grad=True)
    risk, kl, lam = point
    ((risk + (kl + math.log(2 * 30 / 0.025)) / (900 * lam)) / (1 - lam / 2)).backward()
    risk, kl, lam = point.detach()
    by_risk, by_kl, after = LambdaBound(900, 0.8, 0.01).step(risk, lambda: kl, lam)
    torch.testing.assert_close(torch.stack([by_risk, by_kl, (lam - after) / 0.01]), point.grad)
