"""What a CPU can show of the GPU path, and comparisons that run where there is a card."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

from gibbscert.base.streams import Streams
from gibbscert.models.fast_risk import FastRisk
from gibbscert.models.layout import Layout
from gibbscert.models.loss import BoundedLoss
from gibbscert.models.networks import Network
from gibbscert.models.potential import NetworkPotential
from gibbscert.models.precision import repeatable_arithmetic
from gibbscert.models.prior import Prior
from gibbscert.models.risks import make_risk
from gibbscert.sampling.integrators import leapfrog, split
from gibbscert.sampling.kernel import Kernel, Tuning
from gibbscert.sampling.potential import from_prior
from gibbscert.verify import verify
from tests.support import network_potential, pipeline

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
CONV = {"filters": 2, "kernel": 3, "stride": 1, "pool": 2}
MODULES = {
    "mlp": lambda: Network((6, 6), 3, [4, 4]),
    "cnn": lambda: Network((6, 6), 3, [], conv=CONV),
    "autograd": lambda: nn.Sequential(nn.Flatten(), nn.Linear(36, 4), nn.GELU(), nn.Linear(4, 3)),
}


def on_device(kind, device):
    """The same potential, in the same coordinates, on any device."""
    generator = torch.Generator().manual_seed(0)
    x, y = torch.randn(50, 6, 6, generator=generator), torch.arange(50) % 3

    def build(where, bases):
        layout = Layout(MODULES[kind]().to(where))
        prior = Prior(torch.zeros(layout.size), torch.full((layout.size,), 0.3)).to(where)
        risk = make_risk(layout, BoundedLoss(), x.to(where), y.to(where), 3)
        return NetworkPotential(risk, prior, 1.0, bases)

    return build(device, build("cpu", None).geometry.bases)


def transitions(potential, integrator, count):
    chains = [Streams(0, c) for c in range(4)]
    state, kernel = from_prior(potential, chains), Kernel(potential, integrator)
    for step in range(count):
        tuning = Tuning(0.1 + step / 100, 3, torch.ones_like(potential.scale), 0.5)
        state, info = kernel([c.generator(step) for c in chains], state, 0.2 * step, tuning)
    return *state, *info


@pytest.mark.parametrize("integrator", [split, leapfrog])
@pytest.mark.parametrize("kind", MODULES)
def test_a_transition_stays_on_its_device_and_never_waits_for_it(kind, integrator):
    """Tensors on `meta` have no values: reading one back, or mixing one with the CPU's, raises."""
    results = transitions(on_device(kind, "meta"), integrator, 2)
    assert all(tensor.is_meta for tensor in results)
    assert results[2].dtype == results[-1].dtype == torch.float64


def test_tf32_is_off_inside_and_the_callers_settings_return():
    torch.set_float32_matmul_precision("high")
    try:
        with repeatable_arithmetic():
            assert not torch.backends.cuda.matmul.allow_tf32
            assert not torch.backends.cudnn.allow_tf32
        assert torch.get_float32_matmul_precision() == "high"
    finally:
        torch.set_float32_matmul_precision("highest")


def test_out_of_memory_falls_back_to_smaller_blocks(tmp_path, monkeypatch, capsys):
    total = FastRisk.total

    def small_card(self, weights):
        if self.block_rows > 100:
            raise torch.OutOfMemoryError
        return total(self, weights)

    monkeypatch.setattr(FastRisk, "total", small_card)
    pipeline(tmp_path).certificate()
    assert "blocks of 75 rows" in capsys.readouterr().err
    assert verify(tmp_path) == []


def test_local_jobs_take_different_cards(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    script = (
        "from gibbscert.runtime.cards import *; print(claim_card(('3', '5')), flush=True); input()"
    )

    def start():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = subprocess.Popen([sys.executable, "-c", script], **pipes)
        return process, int(process.stdout.readline())

    (first, a), (second, b) = start(), start()
    first.kill()
    first.communicate()
    third, c = start()
    for process in (second, third):
        process.communicate(b"\n")
    assert (a, b, c) == (0, 1, 0)


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize("kind", MODULES)
def test_gpu_transitions_match_the_cpu_through_a_cuda_graph(kind):
    with repeatable_arithmetic():
        cpu, gpu = (transitions(on_device(kind, device), split, 5) for device in ("cpu", "cuda"))
    for ours, theirs in zip(cpu, gpu, strict=True):
        torch.testing.assert_close(theirs.cpu(), ours, atol=1e-3, rtol=1e-3)


@pytest.mark.gpu
@needs_gpu
def test_gpu_curvature_matches_the_cpu():
    cpu, gpu = (network_potential(200, 5, device=device) for device in ("cpu", "cuda"))
    a, b = (each.curvature(each.scale[None] * 0).cpu() for each in (cpu, gpu))
    np.testing.assert_allclose(a, b, rtol=1e-2, atol=1e-4)


@pytest.mark.gpu
@needs_gpu
def test_a_gpu_certificate_verifies_on_the_cpu(tmp_path):
    certificate = pipeline(tmp_path, device="cuda").certificate()
    assert torch.cuda.get_device_name() in certificate["provenance"]["device"]
    assert verify(tmp_path) == []
