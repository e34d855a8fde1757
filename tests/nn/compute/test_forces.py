"""Fast forces: how near they are, that they leave the energy alone, and their fallback."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.gpu import subjects
from gibbscert.nn.compute import coordinates, energies, forces, stiffness
from gibbscert.nn.compute.backends.float16 import Float16Force
from gibbscert.nn.compute.potential import NetworkPotential
from gibbscert.nn.cross_entropy import BoundedLoss
from gibbscert.nn.layout import Layout
from gibbscert.nn.networks import Network
from gibbscert.nn.prior import Prior, fresh_mean


def potential_of(hidden, activation="relu", rows=900, loss=None, balance=False, fast=False):
    generator = np.random.default_rng(0)
    x = torch.tensor(generator.random((rows, 21)) * (generator.random((rows, 21)) < 0.3)).float()
    y = torch.tensor(generator.choice(3, rows, p=[0.6, 0.3, 0.1]))
    layout = Layout(Network((21,), 3, hidden, activation))
    prior = Prior(fresh_mean(layout, generator), torch.full((layout.size,), 0.3))
    risk = energies.make_risk(layout, loss or BoundedLoss(), x - 0.2, y, 3, balance=balance)
    return NetworkPotential(risk, prior, 0.7, fast=fast)


def positions(potential, chains, seed=1):
    return torch.tensor(np.random.default_rng(seed).standard_normal((chains, len(potential.scale))))


def assert_near(force, exact, tolerance):
    assert ((force - exact).norm(dim=1) < tolerance * exact.norm(dim=1)).all()


@settings(max_examples=30)
@given(
    hidden=st.sampled_from([[], [20], [16, 9], [8, 8, 8]]),
    activation=st.sampled_from(["relu", "tanh", "sigmoid"]),
    loss=st.sampled_from([BoundedLoss(), BoundedLoss(0.1, "soft")]),
    balance=st.booleans(),
    chains=st.sampled_from([1, 3, 33]),
    block_rows=st.sampled_from([300, 4000]),
    ramp=st.booleans(),
)
def test_float16_is_near_the_float32_force(
    hidden, activation, loss, balance, chains, block_rows, ramp
):
    # Rounding flips a ReLU now and then, and among few rows one flip is 2% of the gradient.
    potential = potential_of(hidden, activation, 3700, loss, balance)
    potential.risk.reblock(block_rows)
    z = positions(potential, chains)
    widths = 0.1 * potential.kink_speeds(z, torch.ones_like(potential.scale)) if ramp else None
    value, force = forces.force_at(Float16Force(potential.risk, potential.geometry), z, widths)
    exact_value, exact = forces.force_at(potential.backend, z, widths)
    torch.testing.assert_close(value, exact_value, rtol=2e-3, atol=0)
    assert_near(force, exact, 0.02)
    assert not force.equal(exact)


def test_a_first_layer_without_a_basis_takes_float16_too(monkeypatch):
    monkeypatch.setattr(coordinates, "WIDEST_BASIS", 12)
    with subjects.float16_forces():
        potential = potential_of([8], fast=True)
    assert potential.backend.name == "float16"
    assert potential.layers(positions(potential, 1), potential.scale) == []


def test_a_chains_force_depends_on_its_own_position_alone():
    potential = potential_of([16, 9])
    backend, z = Float16Force(potential.risk, potential.geometry), positions(potential, 3)
    ramp = torch.tensor([0.1, 0.2])
    before = forces.force_at(backend, z, ramp)[1]
    assert_near(before, forces.force_at(potential.backend, z, ramp)[1], 0.02)
    z[1], z[2] = math.nan, 1e30
    torch.testing.assert_close(
        forces.force_at(backend, z, ramp)[1][0], before[0], rtol=0, atol=0.02
    )
    assert forces.force_at(backend, positions(potential, 3), ramp)[1].equal(before)


@pytest.mark.parametrize("kind", subjects.MAIN_KINDS)
def test_the_energy_does_not_depend_on_the_force(kind):
    exact = subjects.potential(kind, "cpu", count=2000)
    with subjects.float16_forces():
        fast = subjects.potential(kind, "cpu", exact, count=2000, fast=True)
    z = positions(exact, 2)
    assert fast.backend.name.startswith("float16")
    assert not fast.force(z).gradient.equal(exact.force(z).gradient)
    assert all(map(torch.equal, fast.energy(z), exact.energy(z)))
    torch.testing.assert_close(exact.energy(z).value, exact.force(z).estimate, rtol=1e-6, atol=0)


def test_the_energy_weights_the_classes_as_the_gradient_does():
    potential = potential_of([5], balance=True)
    z = positions(potential, 2)
    torch.testing.assert_close(
        potential.energy(z).value, potential.force(z).estimate, rtol=1e-6, atol=0
    )


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (lambda gradient: gradient * 1.05, "is off by"),
        (lambda gradient: gradient * math.inf, "is not finite"),
        (lambda gradient: gradient.no_such_kernel(), "fails (AttributeError"),
    ],
)
@pytest.mark.parametrize("chains", [1, forces.CHECKED_CHAINS])
def test_a_force_that_fails_its_check_gives_way_to_float32(
    monkeypatch, capsys, fault, said, chains
):
    total = Float16Force.total

    def faulty(*arguments):
        value, gradient = total(*arguments)
        return value, fault(gradient) if len(gradient) == chains else gradient

    monkeypatch.setattr(Float16Force, "total", faulty)
    with subjects.float16_forces():
        assert potential_of([8], "tanh", fast=True).backend.name == "float32"
    message = capsys.readouterr().err
    assert said in message and "Going on in float32" in message


def test_rows_beyond_float16_are_noticed(capsys):
    potential = potential_of([8])
    potential.risk.x.mul_(1e6)
    potential.risk.reblock(1000)
    with subjects.float16_forces():
        assert forces.fastest_force(potential.risk, potential.geometry).name == "float32"
    assert "not finite" in capsys.readouterr().err


def test_the_check_does_not_swallow_a_lack_of_memory(monkeypatch):
    def too_large(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(Float16Force, "total", too_large)
    with subjects.float16_forces(), pytest.raises(torch.OutOfMemoryError):
        potential_of([8], fast=True)


def test_the_ramp_takes_the_place_of_the_step_in_the_backward_pass_alone():
    potential, widths = potential_of([7, 5]), torch.tensor([0.3, 0.1])
    risk = potential.risk
    weights = potential.geometry.weights(positions(potential, 1)).requires_grad_()
    parts, hidden = list(risk.layout.split(weights[0]).values()), risk.x
    for weight, bias, width in zip(parts[::2], parts[1::2], widths, strict=False):
        before = hidden @ weight.T + bias
        slope = (before.detach() / (2 * width) + 0.5).clamp(0, 1)
        hidden = before.relu().detach() + slope * (before - before.detach())
    expected = risk.value((hidden @ parts[-2].T + parts[-1]).T[None])
    value, force = risk.total(weights.detach(), widths)
    torch.testing.assert_close(value, expected.detach(), rtol=1e-6, atol=0)
    assert_near(force, torch.autograd.grad(expected, weights)[0], 1e-4)
    assert (force - risk.total(weights.detach())[1]).norm() > 0.01 * force.norm()


def test_a_layers_stiffness_is_its_largest_gauss_newton_eigenvalue(monkeypatch):
    monkeypatch.setattr(stiffness, "ITERATIONS", 60)
    potential = potential_of([3, 3], "tanh", rows=40)
    risk, geometry, z = potential.risk, potential.geometry, positions(potential, 1)
    root = torch.linspace(0.2, 1, z.shape[1]).double()
    directions = geometry.weights(torch.diag(root)) - geometry.prior.mean
    [weights] = geometry.weights(z)
    jacobian = torch.func.jacrev(risk.layout.logits)(weights, risk.x) @ directions.T
    p = risk.layout.logits(weights, risk.x).softmax(1)
    hessian = (p.diag_embed() - p[:, :, None] * p[:, None]) * potential.lam / risk.loss.ceiling
    matrix, start = (jacobian.mT @ hessian @ jacobian).sum(0), 0
    for size, found in potential.layers(z, root):
        own = matrix[start : start + size, start : start + size]
        assert found == pytest.approx(float(torch.linalg.eigvalsh(own)[-1]), rel=0.03)
        start += size
    assert start == len(root)
