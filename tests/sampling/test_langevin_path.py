import dataclasses
import math

import numpy as np
import pytest
import torch

from benchmarks.gpu.subjects import float16_forces
from gibbscert.sampling import langevin
from gibbscert.sampling.langevin import Phase
from gibbscert.sampling.langevin_path import LangevinPath, certified_langevin_paths
from gibbscert.sampling.pilot import PilotRun, PilotSettings
from gibbscert.sampling.plan import LangevinPlan
from tests.support import Formula, Quadratic, assert_mean, network_potential

# Half rotations of 0.25, ρ = 0.8, and β·pace = k/8 at step k.
FOUR_STEPS = LangevinPlan(
    betas=np.arange(5) / 4,
    step_sizes=np.full(5, 0.5),
    checkpoints=np.array([4]),
    metric_betas=np.zeros(1),
    metric=np.zeros((1, 1)),
    friction=-math.log(0.8) / 0.5,
)


class Wavy(Formula):
    """The force sin 2z + 1 - z/2. `cheat` is added to the kick, and may look at the path."""

    scale = torch.ones(1).double()

    def __init__(self, cheat=lambda path, z: 0):
        self.cheat, self.path = cheat, None

    def formula(self, z):
        force = (2 * z).sin() + 1 - z / 2 + self.cheat(self.path, z) * 8 / (self.path.step + 1)
        return z[:, 0] * 0, -force


def walk(path):
    while not path.done:
        path.advance()
    return path


def four_steps(numbers, potential):
    """`numbers` is [paths, 6]: z₀, u₀ and the four ξ."""
    z, u, *noise = numbers[:, :, None].unbind(1)
    potential.path = LangevinPath(
        potential, [FOUR_STEPS], Phase(z, u), lambda k, out: out.copy_(noise[k - 1])
    )
    return walk(potential.path)


def expectation(potential, of):
    """By Gauss-Hermite quadrature. The last ξ comes after the last kick, and changes nothing."""
    nodes, weights = map(torch.tensor, np.polynomial.hermite_e.hermegauss(14))
    numbers = torch.cartesian_prod(*[nodes] * 5, torch.zeros(1).double())
    weights = torch.cartesian_prod(*[weights / weights.sum()] * 5).prod(1)
    return float(weights @ of(four_steps(numbers, potential)))


def exp_minus_c(path):
    return (-path.complexity).exp()


def test_the_known_vector():
    path = four_steps(torch.tensor([[0.3, -0.5, 1, -1, 0.5, 0.2]], dtype=torch.float64), Wavy())
    assert float(path.phase.position) == pytest.approx(0.586958, abs=1e-6)
    assert float(path.complexity) == pytest.approx(0.539232, abs=1e-6)


def test_its_identity_by_quadrature():
    assert expectation(Wavy(), lambda path: path.complexity) == pytest.approx(0.494, abs=0.002)
    assert expectation(Wavy(), exp_minus_c) == pytest.approx(1, abs=0.005)


def test_leaving_out_half_the_kick_breaks_it(monkeypatch):
    monkeypatch.setattr(langevin, "kick_complexity", lambda u, d: (u * d).sum(1))
    assert expectation(Wavy(), exp_minus_c) == pytest.approx(1.43, abs=0.02)


def test_a_force_that_sees_the_momentum_breaks_it():
    def drag(path, z):
        return -0.2 * (path.phase.momentum * math.cos(0.25) - path.phase.position * math.sin(0.25))

    assert expectation(Wavy(drag), exp_minus_c) == pytest.approx(2.4, abs=0.06)


def test_a_force_that_remembers_breaks_it():
    kicked_at = []

    def pull_back(path, z):
        last = kicked_at[-1] if kicked_at else path.phase.position
        kicked_at.append(z)
        return -0.4 * (z - last)

    assert expectation(Wavy(pull_back), exp_minus_c) == pytest.approx(2.0, abs=0.06)


def piloted(potential, steps, beta_max=1.5, step_scale=0.6):
    pilot = PilotRun(potential, 0, PilotSettings(20, beta_max, 3, 0.6, 0.85))
    return walk(pilot).langevin_plan(steps, 4, step_scale, 0.2)


@pytest.mark.parametrize("force", ["right", "reversed", "coarse", "float16"])
@pytest.mark.slow
def test_exp_minus_c_has_mean_one_on_a_network(force):
    with float16_forces():
        potential = network_potential(rows=10, variance=0.3, fast=force == "float16")
    assert potential.backend.name == ("float16" if force == "float16" else "float32")
    plan, pull_back = piloted(potential, 3), potential.geometry.pull_back
    potential.geometry.pull_back = {
        "right": pull_back,
        "float16": pull_back,
        "reversed": lambda *given: 0.05 - pull_back(*given),
        "coarse": lambda *given: pull_back(*given).sign() / 10,
    }[force]
    path = walk(certified_langevin_paths(potential, [plan], 0, range(4000)))
    weights = exp_minus_c(path).numpy()
    assert 0.002 < weights.std() / np.sqrt(len(weights)) < 0.03  # so that the test has power
    assert_mean(weights, 1)
    assert_mean(weights * path.phase.position.square().mean(1).numpy(), 1)


def test_work_estimates_and_bounds_the_free_energy():
    potential = Quadratic()
    plan = piloted(potential, 60, beta_max=1.0)
    path = walk(certified_langevin_paths(potential, [plan], 0, range(300)))
    work = path.complexity + potential.energy(path.phase.position).value
    assert_mean((potential.free_energy() - work).exp(), 1)
    assert float(work.mean()) > potential.free_energy()
    assert path.step == 60 * 3
    assert not path.overheated.any()


def test_too_long_a_step_overheats():
    plan = piloted(Quadratic(), 20)
    plan = dataclasses.replace(plan, step_sizes=np.ones(61), metric=plan.metric * 0)
    assert walk(certified_langevin_paths(Quadratic(), [plan], 0, range(20))).overheated.all()


def test_a_path_depends_on_no_other_and_not_on_the_pilot():
    plan, pilot = (
        piloted(Quadratic(), 8),
        PilotRun(Quadratic(), 0, PilotSettings(20, 2, 3, 0.6, 0.85)),
    )
    alone, batch = (certified_langevin_paths(Quadratic(), [plan], 0, range(k)) for k in (1, 50))
    assert not torch.isin(pilot.state.position, batch.phase.position).any()
    assert walk(alone).complexity[0] == walk(batch).complexity[0]


def test_the_paths_of_a_batch_may_each_follow_a_plan_of_their_own():
    plans = [piloted(Quadratic(), 8), piloted(Quadratic(h=(1.0, 90, 3)), 8, 3.0, step_scale=0.2)]
    together = walk(certified_langevin_paths(Quadratic(), plans, 0, [0, 1])).complexity
    for number, plan in enumerate(plans):
        alone = walk(certified_langevin_paths(Quadratic(), [plan], 0, [number])).complexity
        assert float(together[number]) == pytest.approx(float(alone), rel=1e-9)
