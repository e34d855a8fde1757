"""Every processor's choice of products gives the same loss, and the rough force stays near."""

import numpy as np
import pytest
import torch

from gibbscert.compute import energies, products
from gibbscert.compute.backends.autograd import Risk
from gibbscert.compute.backends.bfloat16 import Bfloat16Force
from gibbscert.compute.backends.perceptron import PerceptronRisk
from gibbscert.compute.processor import Processor
from gibbscert.losses.cross_entropy import BoundedLoss
from gibbscert.models.layout import Layout
from gibbscert.models.networks import Network

PROCESSORS = {
    "AVX2": Processor(avx512=False, bfloat16=False, amd=True),
    "Xeon": Processor(avx512=True, bfloat16=False, amd=False),
    "Zen 4": Processor(avx512=True, bfloat16=True, amd=True),
}


def problem(hidden, chains):
    generator = np.random.default_rng(0)
    x = torch.tensor(generator.random((900, 40)) * (generator.random((900, 40)) < 0.2)).float() - 1
    layout = Layout(Network((40,), 3, hidden))
    weights = torch.tensor(0.3 * generator.standard_normal((chains, layout.size))).float()
    return (layout, BoundedLoss(), x, torch.tensor(generator.integers(3, size=900)), 3), weights


@pytest.mark.parametrize("kind", PROCESSORS)
@pytest.mark.parametrize(("hidden", "chains"), [([20], 1), ([20], 4), ([128, 128], 1), ([300], 1)])
def test_each_processors_products_match_autograd(monkeypatch, kind, hidden, chains):
    if PROCESSORS[kind].avx512 and not torch.backends.mkldnn.is_available():
        pytest.skip("this build of torch has no oneDNN")
    monkeypatch.setattr(products, "processor", lambda: PROCESSORS[kind])
    arguments, weights = problem(hidden, chains)
    fast, expected = energies.make_risk(*arguments), Risk(*arguments, 1000).total(weights)
    torch.testing.assert_close(fast.total(weights), expected, rtol=1e-3, atol=2e-3)
    assert torch.equal(fast.total(weights)[1], fast.total(weights)[1])


@pytest.mark.parametrize(("hidden", "chains"), [([], 2), ([20], 4), ([64, 64], 1)])
def test_the_bfloat16_force_has_an_exact_loss_and_no_memory(hidden, chains):
    arguments, weights = problem(hidden, chains)
    rough = Bfloat16Force(PerceptronRisk(*arguments, 500), None)
    (value, force), (loss, gradient) = rough.total(weights), Risk(*arguments, 500).total(weights)
    torch.testing.assert_close(value, loss, rtol=1e-6, atol=0)
    assert 0 < (force - gradient).norm() < 0.02 * gradient.norm()
    rough.total(-weights)
    assert torch.equal(rough.total(weights)[1], force)
