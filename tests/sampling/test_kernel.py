import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gibbscert.base.streams import Streams
from gibbscert.sampling.integrators import leapfrog, split, starting
from gibbscert.sampling.kernel import Info, Kernel, Tuning, first_level, next_level
from gibbscert.sampling.noise import Noise
from gibbscert.sampling.potential import Energy, Force, State, from_prior, state_at
from tests.support import Formula, Halved, Quadratic, assert_mean

ONE = torch.tensor(1.0).double()


def start(potential, chains=3):
    return from_prior(potential, Noise(Streams(0)), chains)


def integrated(integrator, potential, state, beta, pace, steps):
    now = starting(state, float(beta), pace, torch.zeros(0))
    for _ in range(steps):
        now = integrator(potential, now)
    return state_at(potential, now.position, now.momentum)


def energy(state):
    return state.potential + (state.position**2 + state.momentum**2).sum(1) / 2


@given(st.sampled_from([split, leapfrog]), st.floats(0.01, 0.25), st.integers(1, 12))
def test_integrators_are_reversible(integrator, step, steps):
    potential, pace = Quadratic(), torch.tensor([1, 2, 3.0]).double() * step
    state = start(potential)
    there = integrated(integrator, potential, state, ONE, pace, steps)
    back = integrated(
        integrator, potential, there._replace(momentum=-there.momentum), ONE, pace, steps
    )
    torch.testing.assert_close(back.position, state.position)
    torch.testing.assert_close(-back.momentum, state.momentum)


@pytest.mark.parametrize("integrator", [split, leapfrog])
def test_integrators_keep_volume_and_are_of_second_order(integrator):
    potential = Quadratic()

    def flow(point):
        z, u = point[None, :3], point[None, 3:]
        end = integrated(integrator, potential, state_at(potential, z, u), ONE, ONE * 0.1, 5)
        return torch.cat([end.position[0], end.momentum[0]])

    origin = flow(torch.zeros(6).double())  # the flow is affine
    jacobian = torch.stack([flow(axis) - origin for axis in torch.eye(6).double()])
    assert float(jacobian.det()) == pytest.approx(1)
    state = start(potential)
    coarse, fine = (
        (energy(integrated(integrator, potential, state, ONE, ONE / k, k)) - energy(state)).norm()
        for k in (100, 200)
    )
    assert float(coarse / fine) == pytest.approx(4, rel=0.05)


def test_the_split_integrator_is_exact_for_the_prior():
    state = start(Quadratic())
    end = integrated(split, Quadratic(), state, ONE * 0, ONE * torch.pi / 4, 2)
    torch.testing.assert_close(end.position, state.momentum)


class Skewed(Formula):
    """With the prior, the density exp(w - eʷ), whose mean is minus Euler's constant."""

    scale = torch.ones(1).double()

    def formula(self, z):
        return (z.exp() - z - z**2 / 2).sum(1), z.exp() - 1 - z


def skewed_means(flip):
    kernel, generator = Kernel(Skewed(), leapfrog), np.random.default_rng(1)
    z = torch.tensor(np.log(generator.exponential(size=(400, 1))))
    state = state_at(Skewed(), z, torch.tensor(generator.standard_normal((400, 1))))
    total = 0
    for step in range(150):
        state, info = kernel(Noise(Streams(step)), state, 1.0, Tuning(1.4, 1, Skewed.scale, 0.95))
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
        def formula(self, z):
            return torch.full((len(z),), bad).double(), z * 0

    state = start(Quadratic())
    after, info = Kernel(Broken())(Noise(Streams(1)), state, 1.0, Tuning(0.1, 2, Broken().scale))
    assert not info.accepted.any()
    assert torch.equal(after.position, state.position)
    assert torch.equal(after.potential, state.potential)


def test_a_wrong_force_and_a_wrong_estimate_leave_the_posterior_alone():
    class Rough(Quadratic):
        def force(self, z, ramp=None):
            estimate, gradient = super().force(z)
            return Force(estimate / 2, 0.9 * gradient.round() + 0.3)

    def potentials(potential):
        z = potential.c.repeat(3000, 1)
        kernel, state = Kernel(potential), state_at(potential, z, 0 * z)
        tuning = Tuning(0.3, 4, (1 + potential.h).rsqrt(), 0.3)
        for step in range(250):
            state, _ = kernel(Noise(Streams(step, "draw")), state, 1.0, tuning)
        return Quadratic().energy(state.position).value

    assert_mean(potentials(Rough()), Quadratic().g(1.0))
    trusting = Rough()
    trusting.energy = lambda z: Energy(trusting.force(z).estimate, z)
    with pytest.raises(AssertionError):
        assert_mean(potentials(trusting), Quadratic().g(1.0))


def on_halves(potential, state):
    kernel = Kernel(potential, halves=potential.halves())
    return kernel, kernel.with_gradient(state)


@given(st.floats(0.01, 0.25), st.integers(1, 12))
def test_a_trajectory_on_two_halves_is_reversible(step, steps):
    kernel, state = on_halves(Halved(), start(Halved()))

    def reversed_end(state):
        end = kernel._proposal(starting(state, 1.0, ONE.expand(3, 3) * step, torch.zeros(0)), steps)
        return State(*(each.clone() for each in end._replace(momentum=-end.momentum)))

    torch.testing.assert_close(reversed_end(reversed_end(state)), state)


def test_equal_halves_are_twice_the_steps_of_half_the_size():
    potential, state = Quadratic(), start(Quadratic())
    halved, plain = Kernel(potential, halves=[potential] * 2), Kernel(potential)
    torch.testing.assert_close(
        halved(Noise(Streams(1)), state, 1.0, Tuning(0.2, 3, potential.scale)),
        plain(Noise(Streams(1)), state, 1.0, Tuning(0.1, 6, potential.scale)),
    )


def test_two_halves_keep_the_posterior_only_if_a_trajectory_starts_on_the_force_it_ends_on():
    def positions(starts_right):
        potential, noise = Halved(), Noise(Streams(0))
        precision, like = 1 + potential.h, potential.c.repeat(10000, 1)
        mean = potential.h * potential.c / precision
        z = mean + noise.normal(like.shape, like) * precision.rsqrt()
        kernel, state = on_halves(potential, state_at(potential, z, 0 * z))
        for step in range(40):
            if not starts_right:
                state = state_at(potential, state.position, state.momentum)
            state, _ = kernel(noise.child(step), state, 1.0, Tuning(1.0, 1, precision.rsqrt()))
        return ((state.position - mean) * precision.sqrt()).T

    def assert_standard_normal(axes):
        for axis in axes:
            assert_mean(axis, 0)
            assert_mean(axis**2, 1)

    assert_standard_normal(positions(starts_right=True))
    with pytest.raises(AssertionError):
        assert_standard_normal(positions(starts_right=False))


def skewed_with_levels(update):
    """Return each chain's mean position, and the mean size of its level."""
    kernel, generator = Kernel(Skewed(), leapfrog), np.random.default_rng(1)
    z = torch.tensor(np.log(generator.exponential(size=(1000, 1))))
    state = state_at(Skewed(), z, torch.tensor(generator.standard_normal((1000, 1))))
    level, records = first_level(Noise(Streams("level")), state.potential), []
    tuning = Tuning(1.4, 1, Skewed.scale, torch.tensor([0.9]).double())
    for step in range(160):
        state, info = kernel(Noise(Streams(step)), state, 1.0, tuning, level)
        level = update(level, info)
        records.append(torch.stack([state.position[:, 0], level.abs()]))
    return torch.stack(records).mean(0)


def test_a_lasting_level_keeps_the_posterior_only_if_it_is_rescaled():
    positions, levels = skewed_with_levels(next_level)
    assert_mean(positions, -np.euler_gamma)
    assert_mean(levels, 0.5)

    def unscaled(level, info):
        return next_level(level, info._replace(energy_error=0 * level))

    with pytest.raises(AssertionError):
        assert_mean(skewed_with_levels(unscaled)[0], -np.euler_gamma)


@given(st.floats(-1, 1, exclude_max=True), st.floats(-2000, 2000) | st.just(np.inf))
def test_a_level_stays_in_its_interval(level, error):
    level, error = torch.tensor([[level], [error]], dtype=torch.float64)
    acceptance = (-error).clamp_max(0).exp()
    assert -1 <= next_level(level, Info(acceptance, level.abs() < acceptance, error)) <= 1
