"""A user's force, and minibatches."""

from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from gibbscert import GibbscertError
from gibbscert.api.fingerprints import fingerprint
from gibbscert.nn.compute.driven import Driven, Gradient, minibatches
from gibbscert.sampling.langevin_path import certified_langevin_paths
from gibbscert.sampling.pilot import PilotRun, PilotSettings
from tests.api.zoo import QUICK, certify
from tests.support import assert_mean, network_potential

pytestmark = pytest.mark.slow


def driven_by(force, steps=12, **anneal):
    keys = {**QUICK["anneal"], "steps": steps, "force": force, **anneal}
    return certify(nn.Linear(8, 2), anneal=keys)


def test_the_whole_gradient_as_a_force_gives_the_usual_path():
    usual, own = driven_by(None), driven_by(lambda z, step, gradient: gradient(z))
    assert own.path.complexity == pytest.approx(usual.path.complexity)
    own.verify()
    said = [each.certificate["certificates"][0]["assumption_ids"] for each in (own, usual)]
    assert set(said[0]) - set(said[1]) == {"own_force"}


def test_no_force_costs_nothing_and_minibatches_verify():
    assert not driven_by(lambda z, step, gradient: 0 * z).path.complexity.any()
    result = driven_by(None, minibatch=30)
    result.verify()
    assert result.value != driven_by(None).value


def test_a_force_that_a_config_names_drives_each_path_of_a_batch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "halved_force.py").write_text(
        "def force(z, step, gradient): return gradient(z) / 2"
    )
    alone = driven_by(lambda z, step, gradient: gradient(z) / 2, paths=2)
    batched = driven_by("halved_force:force", paths=2, batch=2)
    assert batched.path.complexity == pytest.approx(alone.path.complexity, abs=1e-3)


def test_the_minibatches_of_an_epoch_average_to_the_gradient():
    potential = network_potential(rows=12)
    force, gradient = minibatches(12, 4, seed=0), Gradient(potential, 9)
    z = torch.linspace(-1, 1, len(potential.scale)).double()
    each = torch.stack([force(z, step, gradient) for step in (1, 2, 3)])
    torch.testing.assert_close(each.mean(0), gradient(z), atol=1e-6, rtol=1e-5)
    assert not each[0].allclose(each[1])


def test_the_identity_holds_under_minibatches():
    potential = network_potential()
    pilot = PilotRun(potential, 0, PilotSettings(8, 2.0, 2, 0.6, 0.85))
    while not pilot.done:
        pilot.advance()
    plan = pilot.langevin_plan(2, 2, 0.6, 0.2)
    path = certified_langevin_paths(
        Driven(potential, minibatches(12, 3, 0), 4), [plan], 0, range(600)
    )
    while not path.done:
        path.advance()
    assert path.complexity.std() > 0.1
    assert_mean((-path.complexity).exp().numpy(), 1)


def with_momentum():
    memory = [0]

    def force(z, step, gradient):
        memory[0] = 0.9 * memory[0] + gradient(z)
        return memory[0]

    return force


def from_the_last_position():
    positions = {}

    def force(z, step, gradient):
        positions[step] = z
        return gradient(z) + z - positions.get(step - 1, z)

    return force


def with_a_late_anchor():
    anchor = [0]

    def force(z, step, gradient):
        anchor[0] = z if step == 20 else anchor[0]
        return gradient(z) + (z - anchor[0]) / 10

    return force


def with_anchors_by_epoch():
    anchors = {}

    def force(z, step, gradient):
        if step // 10 not in anchors:
            anchors[step // 10] = z, gradient(z)
        (anchor, whole), rows = anchors[step // 10], slice(step % 4, None, 4)
        return gradient(z, rows) - gradient(anchor, rows) + whole

    return force


def test_a_fixed_anchor_may_be_computed_once():
    whole = []

    def force(z, step, gradient):
        whole[:] = whole or [gradient(0 * z)]
        rows = slice(step % 4, None, 4)
        return gradient(z, rows) - gradient(0 * z, rows) + whole[0]

    driven_by(force).verify()


def clipped(z, step, gradient, most):
    return gradient(z).clamp(-most, most)


@pytest.mark.filterwarnings("ignore:.*tries")
def test_another_force_is_another_try(tmp_path):
    def tries(most):
        anneal = {**QUICK["anneal"], "force": partial(clipped, most=most)}
        return len(
            certify(nn.Linear(8, 2), anneal=anneal, out=tmp_path).certificate.get("tries", [])
        )

    assert [tries(1), tries(1), tries(5)] == [0, 0, 2]
    closures = map(lambda factor: lambda z: z * factor, (1, 1, 2, torch.ones(1)))
    assert len({str(fingerprint(each)) for each in closures}) == 3


@pytest.mark.parametrize(
    "force",
    [
        with_momentum(),
        from_the_last_position(),
        with_a_late_anchor(),
        with_anchors_by_epoch(),
        lambda z, step, gradient: gradient(z, torch.randperm(gradient.n)[:9]),
        lambda z, step, gradient: gradient(z) + np.random.default_rng().normal(),
    ],
)
def test_a_force_with_a_memory_or_with_chance_is_refused(force):
    with pytest.raises(GibbscertError, match="keeps state or draws random numbers"):
        driven_by(force)


@pytest.mark.parametrize(
    ("force", "anneal", "message"),
    [
        (lambda z: z, {}, r"force\(z, step, gradient\)"),
        (lambda z, step, gradient: z[:2], {}, r"z's shape, \[18\]"),
        (lambda z, step, gradient: z, {"sampler": "hmc"}, "for sampler: langevin"),
        (lambda z, step, gradient: z, {"minibatch": 4}, "remove one"),
        ("no_such_file:force", {}, "cannot import"),
    ],
)
def test_a_force_that_does_not_fit_is_named(force, anneal, message):
    with pytest.raises(GibbscertError, match=message):
        driven_by(force, **anneal)
