"""The compiled kernel against autograd in float64, and its cache."""

import math
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gibbscert.nn.compute import energies, forces
from gibbscert.nn.compute.backends import compiled
from gibbscert.nn.compute.backends.autograd import Risk
from gibbscert.nn.compute.backends.compiled import WEAK, CompiledRisk, PrunedForce
from gibbscert.nn.compute.backends.perceptron import PerceptronRisk
from gibbscert.nn.compute.compiled import groups, vectors
from gibbscert.nn.compute.potential import NetworkPotential
from gibbscert.nn.cross_entropy import BoundedLoss, ToleranceLoss
from gibbscert.nn.layout import Layout
from gibbscert.nn.networks import ACTIVATIONS, Network
from gibbscert.nn.prior import Prior
from gibbscert.nn.usermodules.copies import copy_of
from tests.support import ROOT

pytestmark = pytest.mark.slow  # the first test compiles the kernel
AVX2_ALONE = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}


def problem(
    rows=300, inputs=70, hidden=(20,), classes=3, activation="relu", filled=0.2, chains=1, seed=0,
    loss=None, balance=False, kind=CompiledRisk, threads=1, periodic=None,
):  # fmt: skip
    """Return a risk and weights. A fifth of the rows hold nothing but the background."""
    generator = np.random.default_rng(seed)
    used = generator.random((rows, inputs)) < filled
    used[4::5] = filled == 1
    x = torch.tensor(np.where(used, generator.standard_normal(used.shape), -0.4)).float()
    y = torch.tensor(generator.integers(max(1, classes), size=rows))
    if not classes:
        y = torch.tensor(
            np.c_[generator.standard_normal(rows), 0.1 + generator.random(rows)]
        ).float()
    layout = Layout(Network([inputs], max(1, classes), hidden, activation, periodic=periodic))
    sd = 1.5 / math.sqrt(max(inputs, *hidden, 4))
    weights = torch.tensor(sd * generator.standard_normal((chains, layout.size))).float()
    by_class = energies.balancing_weights(y, classes) if balance and classes else None
    loss = (BoundedLoss if classes else ToleranceLoss)(**loss or {})
    return kind(layout, loss, x, y, classes, 96, threads, by_class), weights


def by_autograd(risk, weights):
    """Return the logits, the loss and its gradient, in float64."""
    layout, leaf = Layout(copy_of(risk.layout.module).double()), weights.double().requires_grad_()
    logits = torch.stack([layout.logits(each, risk.x.double()).T for each in leaf])
    losses = risk.loss(logits, risk.one_hot(risk.y).double())
    total = (losses if risk.class_weights is None else losses * risk.class_weights[risk.y]).sum(1)
    logits = logits if risk.classes else logits[:, -1:]
    return logits.detach(), total.detach(), torch.autograd.grad(total.sum(), leaf)[0]


def assert_near(found, exact, tolerance=2e-5):
    for ours, theirs in zip(found, exact, strict=True):
        assert (ours - theirs).norm() <= tolerance * theirs.norm() + 1e-5


@settings(max_examples=150, deadline=None)
@given(
    rows=st.sampled_from([1, 5, 7, 96, 97, 250]),
    inputs=st.sampled_from([1, 3, 64, 65, 130]),
    hidden=st.lists(st.sampled_from([1, 7, 16, 20, 33, 80, 130]), max_size=3),
    classes=st.sampled_from([0, 2, 3, 17, 100]),
    activation=st.sampled_from(sorted(ACTIVATIONS)),
    filled=st.sampled_from([0, 0.2, 1]),
    chains=st.integers(1, 5),
    seed=st.integers(0, 1000),
    loss=st.sampled_from([{}, {"p_min": 0.3}, {"p_min": 0.1, "floor": "soft"}]),
    balance=st.booleans(),
)
@example(250, 130, [80, 33], 3, "relu", 0.2, 1, 0, {"p_min": 0.45}, True)  # few rows pull
def test_the_kernel_matches_autograd(
    rows, inputs, hidden, classes, activation, filled, chains, seed, loss, balance
):
    shape = rows, inputs, hidden, classes, activation, filled
    risk, weights = problem(*shape, chains, seed, loss, balance)
    assert_near((risk.logits(weights), *risk.total(weights)), by_autograd(risk, weights))


@pytest.mark.parametrize("activation", sorted(ACTIVATIONS))
def test_the_kernel_matches_autograd_where_units_saturate(activation):
    risk, weights = problem(activation=activation, loss={"p_min": 1e-12})
    found = risk.logits(30 * weights), *risk.total(30 * weights)
    assert_near(found, by_autograd(risk, 30 * weights), 2e-4)


def test_the_kernel_takes_periodic_inputs():
    periodic = {"columns": [0, 2], "frequencies": [1.0, 3.0], "amplitude": 0.5}
    risk, weights = problem(inputs=5, filled=1, periodic=periodic, chains=2)
    assert_near((risk.logits(weights), *risk.total(weights)), by_autograd(risk, weights))


def test_the_kernel_has_the_ramp_of_the_other_back_ends():
    risk, weights = problem(hidden=[20, 9], chains=3)
    other, ramp = problem(hidden=[20, 9], kind=PerceptronRisk)[0], torch.tensor([0.3, 0.1])
    assert_near(risk.total(weights, ramp), other.total(weights, ramp))
    exact = risk.total(weights)[1]
    assert (risk.total(weights, ramp)[1] - exact).norm() > 0.01 * exact.norm()


@pytest.mark.parametrize("activation", sorted(ACTIVATIONS))
@pytest.mark.parametrize("place", [0, 1400, -30, -1])
@pytest.mark.parametrize("value", [math.nan, math.inf, 1e38, 0.5])
def test_a_chain_gets_the_same_bits_whatever_shares_its_pass(activation, place, value):
    risk, weights = problem(activation=activation, chains=3, loss={"p_min": 0.4})
    weights[1, place] = value
    together = risk.logits(weights), *risk.total(weights)
    for chain in range(3):
        own = weights[chain : chain + 1]
        for ours, alone in zip(together, (risk.logits(own), *risk.total(own)), strict=True):
            torch.testing.assert_close(ours[chain], alone[0], rtol=0, atol=0, equal_nan=True)
    assert all(each[[0, 2]].isfinite().all() for each in together)
    if math.isnan(value):  # so that the sampler rejects it
        assert all(each[1].isnan().any() for each in (*together, risk.value(together[0])))


def test_threads_change_no_bit():
    (one, weights), (three, _) = (problem(chains=2, threads=threads) for threads in (1, 3))
    assert all(map(torch.equal, one.total(weights), three.total(weights)))
    assert torch.equal(one.logits(weights), three.logits(weights))


def test_a_minibatch_has_the_loss_of_its_own_rows():
    (risk, weights), rows = problem(balance=False), torch.arange(299, 0, -3)
    whole = risk.total(weights)
    exact = Risk(risk.layout, risk.loss, risk.x[rows], risk.y[rows], 3, 1000).total(weights)
    assert_near(risk.total_on(rows, weights), exact)
    assert all(map(torch.equal, risk.total(weights), whole))


def test_sorting_puts_rows_with_the_same_inputs_together():
    kinds = np.random.default_rng(0).permutation(np.arange(96) % 4)
    inputs = groups.inputs_of(np.eye(4, dtype=np.float32).repeat(30, 1)[kinds], 0.0)
    order = groups.alike_together(inputs, np.zeros(96))
    assert sorted(order) == list(range(96))
    assert set(np.diff(groups.grouped(inputs, order).starts)) == {31}


def test_the_pruned_force_is_near_the_gradient_and_has_no_memory():
    risk, weights = problem(rows=5000, hidden=[130])
    weights *= 4
    risk = CompiledRisk(risk.layout, risk.loss, risk.x, risk.logits(weights)[0].argmax(0), 3, 960)
    (value, force), (loss, gradient) = risk.total(weights, None, WEAK), risk.total(weights)
    assert torch.equal(value, loss)
    assert 0 < (force - gradient).norm() < forces.TOLERANCE * gradient.norm()
    risk.total(-weights, None, WEAK)
    assert torch.equal(risk.total(weights, None, WEAK)[1], force)


@pytest.mark.parametrize("rows", [5, 96, 200, 700])
@pytest.mark.parametrize("block_rows", [96, 288, 960])
def test_the_forces_of_the_halves_average_to_the_whole(monkeypatch, rows, block_rows):
    monkeypatch.setattr(compiled, "HALVED_FROM", 0)
    (risk, weights), ramp = problem(rows, chains=2), torch.tensor([0.1])
    risk.reblock(block_rows)
    whole = PrunedForce(risk, None)
    one, other = (half.total(weights, ramp) for half in whole.halves())
    assert_near([(a + b) / 2 for a, b in zip(one, other, strict=True)], whole.total(weights, ramp))
    assert (other[0] > 0).all() == (rows > groups.TILE)


@pytest.mark.parametrize("filled", [0.2, 1])
def test_the_halves_are_alike_even_if_the_labels_alternate_by_tiles(monkeypatch, filled):
    monkeypatch.setattr(compiled, "HALVED_FROM", 0)
    risk, weights = problem(rows=20 * groups.TILE, classes=2, filled=filled)
    labels = torch.arange(len(risk)) // groups.TILE % 2
    whole = PrunedForce(CompiledRisk(risk.layout, risk.loss, risk.x, labels, 2, 960), None)
    # At weights of 0, the last bias's gradient counts one label against the other.
    for half in whole.halves():
        excess = half.total(0 * weights)[1][0, -1] * risk.loss.ceiling
        assert abs(excess) < 0.1 * len(risk) / 2


def test_few_rows_for_many_inputs_are_not_halved():
    few, many = (PrunedForce(problem(rows, filled=1)[0], None) for rows in (600, 800))
    assert (len(few.halves()), len(many.halves())) == (0, 2)


@pytest.mark.parametrize(("common", "size"), [(-999999, 1), (-(2**31), 1), (3, 1e-5)])
def test_a_large_common_value_costs_the_other_rows_no_digits(common, size):
    risk, weights = problem(filled=1)
    x = (size * risk.x).index_fill(0, torch.arange(100, 300), common)
    risk, weights = CompiledRisk(risk.layout, risk.loss, x, risk.y, 3, 96), weights / size
    assert_near([risk.logits(weights)[..., :100]], [by_autograd(risk, weights)[0][..., :100]])


@pytest.mark.parametrize("kernel_from", [0, math.inf])
@pytest.mark.parametrize("change", ["unit_length", "no bias", "activation"])
def test_a_network_that_is_no_plain_perceptron_keeps_its_own_loss(monkeypatch, kernel_from, change):
    monkeypatch.setattr(energies, "KERNEL_FROM", kernel_from)
    plain = problem(filled=1)[0]
    network = Network([70], 3, [5], bias=change != "no bias", unit_length=change == "unit_length")
    if change == "activation":
        network.activation = torch.nn.LeakyReLU()
    risk = energies.make_risk(Layout(network), plain.loss, plain.x, plain.y, 3)
    weights = torch.randn(2, risk.layout.size, generator=torch.Generator().manual_seed(0)) / 4
    assert_near([risk.logits(weights), *risk.total(weights)], by_autograd(risk, weights))


def test_size_chooses_the_kernel_and_its_force(monkeypatch):
    risk = problem(activation="gelu")[0]
    arguments, size = (risk.layout, risk.loss, risk.x, risk.y, 3), risk.layout.size
    assert type(energies.make_risk(*arguments)) is Risk
    monkeypatch.setattr(energies, "KERNEL_FROM", len(risk) * size)
    risk, prior = energies.make_risk(*arguments), Prior(torch.zeros(size), torch.ones(size) / 4)
    assert type(risk) is CompiledRisk
    assert NetworkPotential(risk, prior, 1.0, fast=True).backend.name == "float32"
    monkeypatch.setattr(forces, "PRUNED_FROM", 0)
    assert NetworkPotential(risk, prior, 1.0, fast=True).backend.name == "pruned"
    assert NetworkPotential(risk, prior, 1.0).backend.name == "float32"


@pytest.mark.skipif(vectors.LANES == 8, reason="this processor has no AVX-512 to switch off")
def test_all_of_this_holds_without_avx_512():
    tests = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "not cache"]
    done = subprocess.run(tests, env=os.environ | AVX2_ALONE, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "1 skipped" in done.stdout  # this test, so that run had the narrower vectors


PACKING = """
import numpy as np
from gibbscert.nn.compute.compiled import groups
inputs = groups.inputs_of(np.eye(3, dtype=np.float32), 0.0)
assert groups.grouped(inputs, np.arange(3)).starts[1] == 4
print(len(groups._packed.stats.cache_hits))
"""


class Install:
    """A copy of the package, where nothing can be cached beside the source."""

    def __init__(self, folder):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / "gibbscert", folder / "gibbscert", ignore=ignore)
        self.folder, self.kernel = folder, folder / "gibbscert/nn/compute/compiled"
        (self.kernel / "__pycache__").touch()  # a file, which even root cannot write into

    def start(self, **variables):
        variables = {
            "XDG_CACHE_HOME": str(self.folder / "cache"),
            "NUMBA_CACHE_DIR": "",
            **variables,
        }
        options = {"cwd": self.folder, "env": os.environ | variables, "stdout": subprocess.PIPE}
        return subprocess.Popen([sys.executable, "-c", PACKING], **options)

    def hits(self, *jobs):
        return [int(job.communicate()[0]) for job in jobs]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have the user's cache elsewhere")
def test_the_cache_tells_processors_and_sources_apart(tmp_path):
    install, other = Install(tmp_path), {"NUMBA_CPU_NAME": "generic"}
    assert install.hits(install.start(), install.start(**other)) == [0, 0]
    assert len(list(tmp_path.glob("cache/**/*.nbi"))) == 2  # so no two of them share an index
    assert install.hits(install.start(), install.start(**other)) == [1, 1]
    for file in tmp_path.glob("cache/**/*.nbc"):
        file.write_bytes(file.read_bytes()[:100])
    assert install.hits(install.start()) == [0]
    with (install.kernel / "products.py").open("a") as source:
        source.write("# an edit to another file\n")
    nowhere = install.start(XDG_CACHE_HOME=str(install.kernel / "__pycache__"))
    assert install.hits(install.start(), nowhere) == [0, 0]
