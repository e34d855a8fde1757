"""What a CPU can show of the GPU path, and the benchmark's checks where there is a card."""

import gc
import json
import select
import subprocess
import sys
import weakref
from contextlib import nullcontext

import pytest
import torch
from torch import nn
from yte import process_yaml

from benchmarks.gpu import __main__ as benchmark
from benchmarks.gpu import behaviour, comparisons, subjects, suite
from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.jobs import devices
from gibbscert.jobs.cards import visible_cards
from gibbscert.jobs.fitting import within_memory
from gibbscert.nn.compute.backends.perceptron import PerceptronRisk
from gibbscert.nn.usermodules.copies import move
from gibbscert.sampling.pilot import PilotRun, PilotSettings
from gibbscert.sampling.precision import choose_gpu_kernels, repeatable_arithmetic
from tests.support import ROOT

pytestmark = pytest.mark.slow

ON_A_CARD = dict(suite.checks("cuda"))


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
@pytest.mark.parametrize("name", ON_A_CARD)
def test_on_a_card(name, tmp_path):
    ON_A_CARD[name]("cuda", tmp_path)


def test_the_gpu_benchmark_passes_on_a_cpu(tmp_path, capsys):
    assert benchmark.main(["--device", "cpu", "--small", "--out", str(tmp_path / "a.json")]) == 0
    assert "A chain's gradient, mnist_half | **" in capsys.readouterr().out


def test_the_benchmark_notices_a_wrong_gradient_and_goes_on(tmp_path, monkeypatch):
    build = subjects.potential

    def slightly_off(kind, device, like=None):
        potential = build(kind, device, like)
        potential.lam *= 1.001 if like and kind == "dense" else 1
        return potential

    monkeypatch.setattr(subjects, "potential", slightly_off)
    flags = ["--device", "cpu", "--only", "energies: (dense|conv)", "--out", str(tmp_path / "a")]
    assert benchmark.main(flags) == 1
    dense, convolutional = (
        json.loads((tmp_path / "a").read_text())["outcomes"][f"energies: {kind}"]
        for kind in ("dense", "convolutional")
    )
    assert "differs from the CPU's by 0.001" in dense["error"]
    assert convolutional["difference"] < comparisons.ONE_PASS


def test_the_check_of_graphs_fails_where_none_is_captured(tmp_path):
    with pytest.raises(AssertionError):
        behaviour.graph("cpu", tmp_path, "dense")


def test_a_pilot_takes_its_graphs_with_it_without_the_garbage_collector():
    pilot = PilotRun(subjects.potential("dense", "cpu"), 0, PilotSettings(8, 1.0, 3, 0.6, 0.85))
    pilot.advance()
    graphs = weakref.ref(pilot.kernel._resident)
    gc.disable()
    try:
        del pilot
        assert graphs() is None
    finally:
        gc.enable()


def test_tensors_in_plain_attributes_move_with_their_module():
    module = nn.Sequential(subjects.Masked())
    module.tables = {"pair": (torch.ones(1), [torch.ones(2)]), "name": "kept"}
    move(module, torch.device("meta"))
    first, [second] = module.tables["pair"]
    assert all(each.is_meta for each in (first, second, module[0].mask, *module.parameters()))
    assert module.tables["name"] == "kept"


def test_the_callers_settings_return():
    torch.set_float32_matmul_precision("high")
    try:
        with repeatable_arithmetic():
            choose_gpu_kernels(subjects.Recurrent())
            assert not torch.backends.cuda.matmul.allow_tf32
            assert not torch.backends.cudnn.allow_tf32
            assert not torch.backends.cudnn.enabled
            assert torch.are_deterministic_algorithms_enabled()
        assert torch.get_float32_matmul_precision() == "high"
        assert torch.backends.cudnn.enabled
        assert not torch.are_deterministic_algorithms_enabled()
    finally:
        torch.set_float32_matmul_precision("highest")


def test_memory_that_runs_out_while_reblocking_gives_smaller_blocks_still(monkeypatch):
    risk, reblock = subjects.potential("dense", "cpu").risk, PerceptronRisk.reblock

    def fits(rows):
        if rows > 60:
            raise torch.OutOfMemoryError
        return rows

    monkeypatch.setattr(PerceptronRisk, "reblock", lambda self, rows: reblock(self, fits(rows)))
    assert within_memory([risk], lambda: fits(risk.block_rows)) == 50


@pytest.fixture
def useless_card(monkeypatch, tmp_path):
    """One that PyTorch calls available, and whose first kernel fails."""
    ones = torch.ones

    def no_kernel(*shape, device=None, **options):
        if device == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available")
        return ones(*shape, device=device, **options)

    monkeypatch.setattr(torch, "ones", no_kernel)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(devices, "claim_card", lambda _: nullcontext(0))


def test_auto_passes_over_a_card_that_the_build_cannot_use(useless_card, tmp_path, capsys):
    file = subjects.experiment("dense", tmp_path / "auto", "auto").make("annealed/pilot.h5")
    assert hdf5.read(file, "pilot").meta["provenance"]["device"] == "cpu"
    assert "no kernel image is available). Going on with the CPU" in capsys.readouterr().err
    with pytest.raises(GibbscertError, match=r"no kernel image.*Set device to auto or cpu"):
        subjects.experiment("dense", tmp_path / "cuda", "cuda").make("annealed/pilot.h5")


def test_local_jobs_spread_over_the_cards_and_then_wait(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    script = (
        "from gibbscert.jobs.cards import claim_card\n"
        "with claim_card(['3', '5'], 2) as index: print(index, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    jobs, cards = [], []
    for number in range(5):
        jobs.append(subprocess.Popen([sys.executable, "-c", script], **pipes))
        if number == 4:
            assert not select.select([jobs[4].stdout], [], [], 0.5)[0]
            jobs[1].kill()
        cards.append(int(jobs[-1].stdout.readline()))
    for job in jobs:
        job.kill()
        job.communicate()
    assert cards == [0, 1, 0, 1, 1]


@pytest.mark.parametrize(
    ("listed", "cards"),
    [("", []), ("-1", []), ("NoDevFiles", []), ("2,-1,0", ["2"]), ("GPU-1a, 1", ["GPU-1a", "1"])],
)
def test_cards_are_visible_as_cuda_sees_them(monkeypatch, listed, cards):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert visible_cards() == cards


@pytest.mark.parametrize("listed", [None, "", "-1", "0,1,2", "2,3,-1,0", "GPU-1a, MIG-2, 1"])
def test_the_gpu_profile_counts_the_same_cards_without_importing_gibbscert(monkeypatch, listed):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if listed is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    profile = (ROOT / "workflow/profiles/gpu/config.yaml").read_text()
    assert "gibbscert" not in profile.partition("__use_yte__")[2]
    resources = process_yaml(profile, require_use_yte=True)["resources"]
    assert resources == [f"gpu={max(1, len(visible_cards()))}"]
