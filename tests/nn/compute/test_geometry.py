from itertools import permutations

import pytest
import torch

from gibbscert.nn.compute.energies import make_risk
from gibbscert.nn.compute.geometry import Geometry
from gibbscert.nn.compute.layer_inputs import _exchangeable
from gibbscert.nn.cross_entropy import BoundedLoss
from gibbscert.nn.layout import Layout
from gibbscert.nn.networks import Network
from gibbscert.nn.prior import Prior


@pytest.mark.parametrize("units, positions", [(4, 1), (3, 2), (1, 3)])
def test_the_moment_is_averaged_over_every_order_of_the_units(units, positions):
    size = units * positions
    x = torch.rand(20, size + 1, generator=torch.Generator().manual_seed(0)).double()
    places = torch.arange(size).view(positions, units)
    orders = [[*places[:, order].flatten(), size] for order in permutations(range(units))]
    expected = torch.stack([x[:, order].T @ x[:, order] for order in orders]).mean(0)
    torch.testing.assert_close(_exchangeable(x.T @ x, units, positions), expected)


@pytest.mark.parametrize("conv", [None, {"filters": 4, "kernel": 3, "stride": 1, "pool": 2}])
def test_a_zero_mean_still_finds_the_direction_that_relu_units_share(conv):
    generator = torch.Generator().manual_seed(0)
    x, y = torch.rand(50, 6, 6, generator=generator), torch.arange(50) % 3
    layout = Layout(Network((6, 6), 3, [] if conv else [16], conv=conv))
    prior = Prior(torch.zeros(layout.size), torch.ones(layout.size))
    basis = Geometry(make_risk(layout, BoundedLoss(), x, y, 3), prior).bases[-1]
    assert basis[:-1, -1].sum().abs() / 16**0.5 > 0.9
