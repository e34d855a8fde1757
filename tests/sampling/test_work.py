"""Forward and backward paths, against the closed form of a quadratic U."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from gibbscert.config.schema import Conv
from gibbscert.sampling.plan import LangevinPlan
from gibbscert.sampling.work import WorkPaths
from tests.support import Quadratic, assert_mean, network_potential

POTENTIAL, PATHS = Quadratic(h=(0.6, 0.4, 0.2)), 3000


def plan_of(steps):
    betas, metric = np.linspace(0, 1, steps + 1), np.zeros((2, 3))
    return LangevinPlan(betas, 0.3 + 0.2 * betas, np.array([steps]), np.arange(2.0), metric, 0.5)


def exact_draws(count):
    precision = 1 + POTENTIAL.h
    noise = torch.tensor(np.random.default_rng(0).standard_normal((count, 3)))
    return POTENTIAL.h * POTENTIAL.c / precision + noise / precision.sqrt()


def works(steps, draws=None, count=PATHS):
    paths = WorkPaths(POTENTIAL, plan_of(steps), 0, range(count), draws)
    while not paths.done:
        paths.advance()
    return paths.work().numpy() - POTENTIAL.free_energy()


@pytest.mark.slow
def test_both_identities_hold_on_a_short_path_and_need_an_exact_start():
    assert_mean(np.exp(-works(4)), 1)
    assert_mean(np.exp(works(4, exact_draws(PATHS))), 1)
    with pytest.raises(AssertionError):
        assert_mean(np.exp(works(4, exact_draws(PATHS) - 1)), 1)


def test_the_two_sides_close_in_as_the_paths_grow():
    short, long = ((works(k, None, 200), works(k, exact_draws(200), 200)) for k in (4, 60))
    assert short[1].mean() < long[1].mean() < 0 < long[0].mean() < short[0].mean()


def test_a_plan_must_end_at_one():
    with pytest.raises(ValueError, match="end at β = 1"):
        WorkPaths(POTENTIAL, replace(plan_of(4), betas=np.linspace(0, 2, 5)), 0, [0])


@pytest.mark.parametrize("conv", [None, Conv(filters=2, kernel=3, stride=1).as_json()])
def test_weights_go_back_to_their_position(conv):
    potential = network_potential(inputs=(6, 6) if conv else 3, conv=conv)
    z = torch.tensor(np.random.default_rng(0).standard_normal((2, len(potential.scale))))
    back = potential.geometry.position(potential.geometry.weights(z))
    torch.testing.assert_close(back, z, atol=1e-5, rtol=0)
