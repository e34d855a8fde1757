import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gibbscert.base.streams import Streams
from gibbscert.sampling.integrators import leapfrog, split
from gibbscert.sampling.kernel import Kernel, Tuning
from gibbscert.sampling.potential import State, from_prior
from tests.support import Quadratic, assert_mean

ONE = torch.tensor(1.0).double()


def start(potential, chains=3):
    return from_prior(potential, [Streams(0, c) for c in range(chains)])


def energy(state):
    return state.potential + (state.position**2 + state.momentum**2).sum(1) / 2


@given(st.sampled_from([split, leapfrog]), st.floats(0.01, 0.25), st.integers(1, 12))
def test_integrators_are_reversible(integrator, step, steps):
    potential, pace = Quadratic(), torch.tensor([1, 2, 3.0]).double() * step
    state = start(potential)
    there = integrator(potential, state, ONE, pace, steps)
    back = integrator(potential, there._replace(momentum=-there.momentum), ONE, pace, steps)
    torch.testing.assert_close(back.position, state.position)
    torch.testing.assert_close(-back.momentum, state.momentum)


@pytest.mark.parametrize("integrator", [split, leapfrog])
def test_integrators_keep_volume_and_are_of_second_order(integrator):
    potential = Quadratic()

    def flow(point):
        z, u = point[None, :3], point[None, 3:]
        end = integrator(potential, State(z, u, *potential(z)), ONE, ONE * 0.1, 5)
        return torch.cat([end.position[0], end.momentum[0]])

    origin = flow(torch.zeros(6).double())  # the flow is affine
    jacobian = torch.stack([flow(axis) - origin for axis in torch.eye(6).double()])
    assert float(jacobian.det()) == pytest.approx(1)
    state = start(potential)
    coarse, fine = (
        (energy(integrator(potential, state, ONE, ONE / k, k)) - energy(state)).norm()
        for k in (100, 200)
    )
    assert float(coarse / fine) == pytest.approx(4, rel=0.05)


def test_the_split_integrator_is_exact_for_the_prior():
    state = start(Quadratic())
    end = split(Quadratic(), state, ONE * 0, ONE * torch.pi / 4, 2)
    torch.testing.assert_close(end.position, state.momentum)


class Skewed:
    """With the prior, the density exp(w - eʷ), whose mean is minus Euler's constant."""

    scale = torch.ones(1).double()

    def __call__(self, z):
        return (z.exp() - z - z**2 / 2).sum(1), z.exp() - 1 - z


def skewed_means(flip):
    kernel, generator = Kernel(Skewed(), leapfrog), np.random.default_rng(1)
    z = torch.tensor(np.log(generator.exponential(size=(400, 1))))
    state = State(z, torch.tensor(generator.standard_normal((400, 1))), *Skewed()(z))
    total = 0
    for _ in range(150):
        state, info = kernel([generator] * 400, state, 1.0, Tuning(1.4, 1, Skewed.scale, 0.95))
        if not flip:
            sign = torch.where(info.accepted, 1.0, -1.0)[:, None]
            state = state._replace(momentum=state.momentum * sign)
        total = total + state.position[:, 0].numpy() / 150
    return total


def test_persistent_momentum_needs_and_has_the_flip():
    assert_mean(skewed_means(flip=True), -np.euler_gamma)
    with pytest.raises(AssertionError):
        assert_mean(skewed_means(flip=False), -np.euler_gamma)


@pytest.mark.parametrize("bad", [torch.nan, -torch.inf, torch.inf])
def test_a_proposal_that_is_no_number_is_rejected(bad):
    class Broken(Quadratic):
        def __call__(self, z):
            return torch.full((len(z),), bad).double(), z * 0

    state = start(Quadratic())
    generators = [np.random.default_rng(0)] * 3
    after, info = Kernel(Broken())(generators, state, 1.0, Tuning(0.1, 2, Broken().scale))
    assert not info.accepted.any()
    assert torch.equal(after.position, state.position)
    assert torch.equal(after.potential, state.potential)
