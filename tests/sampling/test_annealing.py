import dataclasses
import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gibbscert.jobs.code_digests import files_of
from gibbscert.sampling import schedule
from gibbscert.sampling.annealing import Annealing, certified_paths
from gibbscert.sampling.pilot import PilotRun, PilotSettings
from gibbscert.sampling.potential import State
from tests.support import Quadratic, assert_mean, network_potential

P, U = torch.tensor([0.5, 0.3, 0.2]).double(), torch.tensor([4.0, 1, 0]).double()
BETAS = np.array([0, 0.25, 0.5, 1])
ROUTES = torch.tensor(list(itertools.product(range(3), repeat=4)))


def enumerate_paths(loop=Annealing, aim=lambda step, beta: beta):
    """Every route through three states as one batch, with its probability under Metropolis."""
    probability = P[ROUTES[:, 0]]

    def at(step):
        return State(ROUTES[:, step], None, U[ROUTES[:, step]], None, None)

    class Enumerated(loop):
        def _transition(self, step, state, beta):
            target = P * (-aim(step, beta) * U).exp()
            moves = (target / target[:, None]).clamp_max(1).fill_diagonal_(0) / 2
            probability.mul_((moves + (1 - moves.sum(1)).diag())[state.position, ROUTES[:, step]])
            return at(step), None

    path = Enumerated(None, BETAS, at(0))
    while not path.done:
        path.advance()
    return path, probability


def test_the_path_identity_by_enumeration():
    path, probability = enumerate_paths()
    ends = torch.nn.functional.one_hot(ROUTES[:, -1]).double()
    torch.testing.assert_close((probability * (-path.complexity).exp()) @ ends, P)
    assert float(probability @ (-path.work).exp()) == pytest.approx(0.319522, abs=1e-6)
    assert float(probability @ path.complexity) == pytest.approx(0.879688, abs=1e-6)
    marginal = probability @ ends
    assert float(marginal @ (marginal / P).log()) == pytest.approx(0.652991, abs=1e-6)


def test_the_enumeration_exposes_both_mutants():
    class ScoresAfterTheMove(Annealing):
        def advance(self):
            work, beta = self.work, self.beta
            super().advance()
            self.work = work + (self.beta - beta) * self.state.potential

    for mutant, expected in (
        (enumerate_paths(loop=ScoresAfterTheMove), 0.893314),
        (enumerate_paths(aim=lambda step, beta: BETAS[step - 1]), 2.38104),
    ):
        path, probability = mutant
        assert float(probability @ (-path.complexity).exp()) == pytest.approx(expected, abs=1e-5)


def piloted(potential, steps, beta_max=1.5):
    pilot = PilotRun(potential, 0, PilotSettings(20, beta_max, 3, 0.6, 0.85))
    while not pilot.done:
        pilot.advance()
    return pilot.plan(steps, 4)


def walk(potential, plan, paths):
    path = certified_paths(potential, plan, 0, range(paths))
    acceptance = [float(path.advance().acceptance.mean()) for _ in plan.betas[1:]]
    return path, np.mean(acceptance)


@pytest.mark.parametrize("sampler", ["tuned", "wild", "frozen", "wrong force"])
@pytest.mark.slow
def test_exp_minus_c_has_mean_one_on_a_network(sampler):
    potential = network_potential(rows=10, variance=0.3)
    plan = piloted(potential, 6)
    if sampler in ("wild", "frozen"):
        factor = {"wild": 3.0, "frozen": 1e-3}[sampler]
        plan = dataclasses.replace(
            plan, step_sizes=plan.step_sizes * factor, metric=plan.metric * 0
        )
    if sampler == "wrong force":
        pull_back = potential.geometry.pull_back
        potential.geometry.pull_back = lambda *given: -3 * pull_back(*given)
    path, acceptance = walk(potential, plan, 4000)
    weights = (-path.complexity).exp().numpy()
    assert acceptance < 0.75 or sampler in ("tuned", "frozen")
    assert weights.std() / np.sqrt(len(weights)) < 0.03  # so that the next line has power
    assert_mean(weights, 1)
    assert_mean(weights * path.state.position.square().mean(1).numpy(), 1)


def test_work_estimates_and_bounds_the_free_energy():
    potential = Quadratic()
    path, _ = walk(potential, piloted(potential, 60, beta_max=1.0), 300)
    assert_mean((potential.free_energy() - path.work).exp(), 1)
    assert float(path.work.mean()) > potential.free_energy()


def test_a_path_shares_nothing_with_the_pilot_and_cannot_adapt():
    potential = Quadratic()
    pilot, plan = (
        PilotRun(potential, 0, PilotSettings(20, 2.0, 3, 0.6, 0.85)),
        piloted(potential, 8),
    )
    starts = certified_paths(potential, plan, 0, range(50)).state.position
    assert not torch.isin(pilot.state.position, starts).any()
    with pytest.raises(ValueError, match="read-only"):
        plan.step_sizes[1] = 1
    imported = {file.name for file in files_of("gibbscert.methods.annealed.path")}
    assert not {"adaptation.py", "pilot.py"} & imported


def test_a_path_does_not_depend_on_the_others():
    plan = piloted(Quadratic(), 8)
    assert walk(Quadratic(), plan, 1)[0].work[0] == walk(Quadratic(), plan, 3)[0].work[0]


@given(st.integers(2, 300), st.floats(1, 50), st.integers(2, 30), st.integers(0, 100))
def test_schedules_rise_and_hold_beta_one(steps, beta_max, count, seed):
    pilot = np.append(0, np.geomspace(1e-3, beta_max, 10))
    potentials = np.random.default_rng(seed).exponential(size=11) * (seed > 0)
    length = schedule.thermodynamic_length(pilot, potentials)
    betas, kept = schedule.with_checkpoints(schedule.spaced(pilot, length, steps, beta_max), count)
    assert (betas[0], betas[-1]) == (0, beta_max)
    assert (np.diff(betas) > 0).all()
    assert 1.0 in betas[kept]
    assert kept[-1] == steps
    assert len(kept) <= count


def test_thermodynamic_length_matches_the_closed_form():
    betas = 0.01 * np.expm1(np.linspace(0, np.log(101), 200))  # g = 1/(β + 0.01): length is log β
    length = schedule.thermodynamic_length(betas, 1 / (betas + 0.01))
    np.testing.assert_allclose(length, np.linspace(0, 1, 200), atol=1e-6)
