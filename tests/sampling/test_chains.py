"""F and KL through the product's own chains, against closed forms and quadrature."""

import numpy as np
import pytest
import torch
from torch import nn

from benchmarks.gpu.subjects import float16_forces
from gibbscert.bounds import integration
from gibbscert.methods.gibbs.keys import Hmc
from gibbscert.nn.compute.energies import make_risk
from gibbscert.nn.compute.potential import NetworkPotential
from gibbscert.nn.cross_entropy import BoundedLoss
from gibbscert.nn.layout import Layout
from gibbscert.nn.prior import Prior
from gibbscert.sampling import adaptation, convergence
from gibbscert.sampling.chains import ChainSettings, HmcChains
from gibbscert.sampling.kernel import Kernel, next_level
from gibbscert.sampling.potential import Layer
from tests.support import Halved, Quadratic, assert_mean, network_potential

pytestmark = pytest.mark.slow

BETAS = [0.0, 0.01, 0.03, 0.07, 0.14, 0.25, 0.4, 0.65, 1.0]


def prepared(potential, beta, **changes):
    hmc = Hmc(**{"warmup": 30, "steps": 3, **changes})
    settings = hmc.model_dump(exclude={"draws", "prior_draws", "keep_every"})
    chains = HmcChains(potential, 0, beta, ChainSettings(**settings))
    while not chains.ready:
        chains.prepare()
    return chains


def potentials(potential, beta, draws, **changes):
    chains, values = prepared(potential, beta, **changes), []
    for _ in range(draws):
        chains.draw()
        values.append(chains.state.potential)
    return torch.stack(values, 1).numpy()


def assert_integrals(draws, g, free_energy):
    """The rule on exact values of g shows how much of a miss is the grid's, not the sampler's."""
    means = [each.mean() for each in draws]
    errors = [convergence.mcse(each, convergence.ess(each)) for each in draws]
    for weights, exact in (
        (integration.weights(BETAS, "trapezium"), free_energy),
        (integration.kl_weights(BETAS, "trapezium"), free_energy - g[-1]),
    ):
        estimate, error = integration.weighted_sum(weights, means, errors)
        assert abs(estimate - weights @ g) < 4 * error < 0.2 * exact
        assert weights @ g == pytest.approx(exact, rel=0.06)


def test_a_quadratic_potential():
    potential = Quadratic()
    draws = [potentials(potential, beta, 300) for beta in BETAS]
    assert_integrals(draws, [potential.g(beta) for beta in BETAS], potential.free_energy())


def test_a_two_weight_logistic_model():
    generator = np.random.default_rng(0)
    x = generator.standard_normal(200)
    y = (x + 0.5 * generator.standard_normal(200) > 0).astype(int)
    rows = torch.tensor(x[:, None]).float(), torch.tensor(y)
    risk = make_risk(Layout(nn.Linear(1, 2, bias=False)), BoundedLoss(), *rows, 2)
    potential = NetworkPotential(risk, Prior(torch.tensor([0.3, -0.2]), torch.ones(2)), 1.0)
    draws = [potentials(potential, beta, 130, steps=2) for beta in BETAS]

    slope = np.linspace(-12, 12, 4001)  # w₁ - w₀ ~ N(-0.5, 2) is all that the loss sees
    prior = np.exp(-((slope + 0.5) ** 2) / 4)
    nll = np.logaddexp(0, -slope[:, None] * x * (2 * y - 1))
    u = np.minimum(nll / np.log(1e4), 1).sum(1)
    g = [np.average(u, weights=prior * np.exp(-beta * u)) for beta in BETAS]
    assert_integrals(draws, g, -np.log(np.average(np.exp(-u), weights=prior)))


def test_the_plain_leapfrog_samples_the_same_posterior():
    draws = potentials(Quadratic(), 1.0, 300, sampler="leapfrog", trajectory=1.5, persistence=0)
    assert_mean(draws, Quadratic().g(1.0))


def test_the_search_takes_the_step_size_nearest_the_target():
    grid = {"step_size": [0.01, 0.25, 0.6], "search_draws": 30, "target_acceptance": 0.65}
    chains = prepared(Quadratic(), 1.0, sampler="leapfrog", warmup_annealing=0, **grid)
    assert chains.trials[0] > 0.95 > chains.trials[1] > chains.trials[2]
    assert chains.frozen_step_size == 0.25


def test_nothing_adapts_after_warm_up():
    potential = Quadratic()
    potential.curvature = lambda z: z * 0  # with its metric, the longest step would do
    chains = prepared(potential, 0.5, warmup=100)
    before = chains.frozen_step_size
    acceptance = np.mean([chains.draw().acceptance.numpy() for _ in range(100)])
    assert chains.frozen_step_size == before
    assert acceptance == pytest.approx(Hmc().target_acceptance, abs=0.08)


def test_a_trajectory_lasts_long_enough_whatever_the_step():
    potential = Quadratic(h=(4000.0, 5.0, 0.5))
    potential.curvature = lambda z: z * 0  # so that the step must be short
    chains = prepared(potential, 1.0, steps=None, warmup=40)
    steps = chains.steps_of(chains.frozen_step_size)
    assert steps > 20
    assert 1.3 <= steps * chains.frozen_step_size < 1.5


def test_the_warm_up_reaches_a_distant_posterior():
    potential = Quadratic(h=(400.0,) * 30, c=(6.0,) * 30)
    chains = prepared(potential, 1.0, steps=None, warmup=100, chains=40)
    assert_mean(chains.state.potential, potential.g(1.0))


def test_a_low_friction_takes_the_warm_up_along_a_direction_that_is_too_heavy():
    """It turns at ω = 0.027, so it relaxes at ω²/γ under the usual friction. Under 0.05 the rate
    is γ/2, ten times as much."""
    potential = Quadratic(h=(0.5,), c=(40.0,))
    potential.curvature = lambda z: (potential.h * 2000).expand_as(z)
    settings = {"steps": None, "warmup": 1000, "warmup_annealing": 0.99, "chains": 30}
    light, usual = (
        prepared(potential, 1.0, **settings, warmup_friction=friction).state.potential
        for friction in (0.05, 0.3)
    )
    assert_mean(light, potential.g(1.0))
    with pytest.raises(AssertionError):
        assert_mean(usual, potential.g(1.0))


def test_the_draws_move_along_a_direction_that_is_too_heavy():
    """With the mass 60 it turns by 0.2 radians in a transition. The other axis is stiff, and causes
    the rejections that reverse the momentum."""

    def autocorrelation_time(layered):
        potential = Quadratic(h=(0.2, 30.0), c=(0.0, 0.0))
        potential.layered = layered
        potential.curvature = lambda z: torch.tensor([30.0, 0]).double().expand_as(z)
        chains, positions = prepared(potential, 1.0, steps=None, warmup=100, chains=40), []
        for _ in range(600):
            chains.draw()
            positions.append(chains.state.position[:, 0])
        draws = torch.stack(positions, 1).numpy()[:, 100:]
        assert_mean(np.mean(draws**2, 1), 1 / 1.2)
        return convergence.autocorrelation_time(draws)

    assert 2 * autocorrelation_time(layered=True) < autocorrelation_time(layered=False)


def test_heavier_axes_keep_more_momentum_up_to_a_cap():
    root = torch.tensor([1.0, 2, 1000]).double().rsqrt()
    assert adaptation.persistence_by_axis(0.25, root).tolist() == pytest.approx([0.25, 0.5, 0.9])
    assert adaptation.persistence_by_axis(0.95, root).tolist() == pytest.approx([0.95] * 3)


@pytest.mark.parametrize(
    ("hidden", "changes", "by_level"),
    [
        ((3,), {}, True),
        ((), {}, False),
        ((3,), {"persistence": 0}, False),
        ((3,), {"sampler": "leapfrog"}, False),
    ],
)
def test_the_level_decides_on_proposals_only_where_momentum_lasts(hidden, changes, by_level):
    potential = network_potential(rows=200, hidden=hidden, variance=1.0)
    chains = prepared(potential, 1.0, chains=200, warmup=20, **changes)
    before, info = chains.level, chains.draw()
    assert info.accepted.equal(before.abs() < info.acceptance) == by_level
    if by_level:
        assert chains.level.equal(next_level(before, info))


def test_a_relu_network_under_the_ramp_and_float16_against_importance_sampling():
    with float16_forces():
        potential = network_potential(rows=30, hidden=(3, 2), variance=1.0, fast=True)
    z = torch.tensor(np.random.default_rng(0).standard_normal((200_000, len(potential.scale))))
    u = torch.cat([potential.energy(part).value for part in z.split(20_000)])
    weights = (-u).softmax(0)
    g, error = float(weights @ u), float((weights * (u - weights @ u)).norm())

    chains, values = prepared(potential, 1.0, chains=40, steps=None), []
    assert (potential.backend.name, len(chains.kink_speeds)) == ("float16", 2)
    for _ in range(150):
        chains.draw()
        values.append(chains.state.potential)
    draws = torch.stack(values, 1).numpy()
    error = np.hypot(error, convergence.mcse(draws, convergence.ess(draws)))
    assert abs(draws.mean() - g) < 4 * error < 0.1 * abs(g - float(u.mean()))
    ramp = adaptation.RAMP * chains.frozen_step_size * chains.kink_speeds
    assert chains.state.gradient.equal(potential.force(chains.state.position, ramp).gradient)


def test_later_layers_get_the_mass_that_gives_them_one_stiffness():
    curvature, beta = torch.tensor([3.0, 3, 50, 20, 20, 0.1]).double(), 0.5
    layers = [Layer(2, 8.0), Layer(1, 200.0), Layer(2, 10.0), Layer(1, 0.0)]
    before, after = (
        adaptation.inverse_root_mass(each, beta) ** -2
        for each in (curvature, adaptation.with_layer_masses(curvature, beta, layers))
    )
    aim = adaptation.LATER_STIFFNESS * 8
    assert (after / before)[:5].tolist() == pytest.approx([1, 1, 200 / aim, 10 / aim, 10 / aim])
    assert after[5] == 1


@pytest.mark.parametrize("beta", [1e-4, 1.0])
@pytest.mark.parametrize(
    "changes", [{}, {"warmup_annealing": 0}, {"step_size": [0.1, 0.9], "search_draws": 3}]
)
def test_every_transition_on_two_halves_starts_from_the_last_halfs_force(
    monkeypatch, beta, changes
):
    potential, move, step_sizes = Halved(), Kernel.__call__, []

    def checked(kernel, noise, state, beta, tuning, level):
        assert torch.equal(state.gradient, potential.halves()[-1].force(state.position).gradient)
        step_sizes.append(tuning.step_size)
        return move(kernel, noise, state, beta, tuning, level)

    monkeypatch.setattr(Kernel, "__call__", checked)
    potentials(potential, beta, 5, **changes)
    assert max(step_sizes) < adaptation.LONGEST_STEP + 1e-12  # it is kept as a logarithm
