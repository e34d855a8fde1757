import numpy as np
import pytest
import torch
from scipy.stats import kstest, truncnorm

from gibbscert.nn.layout import Layout
from gibbscert.nn.networks import Network
from gibbscert.nn.prior import fresh_mean, layer_scales
from tests.support import network_potential


def test_the_mean_is_a_truncated_normal_and_the_variance_a_variance():
    layout = Layout(Network([400], 2, [30]))
    parts = layout.split(fresh_mean(layout, np.random.default_rng(0)))
    assert kstest(parts["layers.0.weight"].flatten() * 20, truncnorm(-2, 2).cdf).pvalue > 1e-3
    assert not parts["layers.0.bias"].any()
    assert layer_scales(layout, 0.03).unique().tolist() == pytest.approx([0.03**0.5])
    assert layout.split(layer_scales(layout, [1, 4]))["layers.1.bias"].tolist() == [2, 2]


@pytest.mark.parametrize("conv", [None, {"filters": 2, "kernel": 2, "stride": 1, "pool": 2}])
def test_whitened_coordinates_give_exactly_the_prior(conv):
    variance = [0.5, 2.0, 0.1] if conv else [0.5, 2.0]
    potential = network_potential(40, (4, 4) if conv else 3, variance=variance, conv=conv)
    geometry, size = potential.geometry, len(potential.scale)
    root = geometry.weights(torch.eye(size)) - geometry.prior.mean
    torch.testing.assert_close(root.T @ root, geometry.prior.scale.square().diag())
    slope = torch.randn(1, size, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(geometry.pull_back(slope, None), slope @ root.T)
    assert (potential.curvature(torch.ones(1, size)) >= 0).all()
