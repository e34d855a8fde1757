import math

import pytest

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.methods.verification.verify import verify
from gibbscert.nn.compute.potential import NetworkPotential
from gibbscert.report.figures.certificates import annealing
from gibbscert.report.summary import summary
from gibbscert.sampling.potential import Force
from tests.support import pipeline

ANNEALED = {"methods": ["annealed"]}


def cost_as_planned(folder, section):
    shares = hdf5.read(folder / "annealed/pilot.h5", "pilot")["shares"]
    assert len(shares) == section["checkpoints"]
    return math.log(2 / shares[section["checkpoint"]])


def test_an_overheated_path_keeps_what_it_has_and_says_what_to_set(tmp_path):
    certificate = pipeline(tmp_path, {**ANNEALED, "anneal": {"step_scale": 8}}).certificate()
    section = certificate["methods"]["annealed"]
    assert section["lost_checkpoints"] == 2 * section["checkpoints"] - len(section["points"]) > 0
    assert section["selection_cost"] == pytest.approx(cost_as_planned(tmp_path, section))
    assert "overheated" in summary(certificate)
    assert "anneal.step_scale to 4" in summary(certificate)
    assert verify(tmp_path) == []


def break_paths(monkeypatch, run, after):
    """Make the force of path k not a number from its gradient `after[k]` on."""
    honest, do = NetworkPotential.force, run.do

    def broken(stage):
        calls = []

        def force(self, z, ramp):
            calls.append(None)
            value, gradient = honest(self, z, ramp)
            lost = len(calls) > after[int(stage.wildcards["number"])]
            return Force(value, gradient * (math.nan if lost else 1))

        with monkeypatch.context() as patch:
            if "number" in stage.wildcards:
                patch.setattr(NetworkPotential, "force", force)
            do(stage)

    monkeypatch.setattr(run, "do", broken)


def test_a_path_that_is_lost_whole_is_still_paid_for(tmp_path, monkeypatch):
    run = pipeline(tmp_path, {"methods": ["annealed", "gibbs"]})
    break_paths(monkeypatch, run, [3, math.inf])
    certificate = run.certificate()
    section = certificate["methods"]["annealed"]
    assert section["path"] == 1
    assert section["selection_cost"] == pytest.approx(cost_as_planned(tmp_path, section))
    assert section["beta_1"]["selection_cost"] == pytest.approx(math.log(2))
    assert section["randomised"] is section["neg_log_z_upper"] is None
    assert "randomised" not in {entry.get("variant") for entry in certificate["certificates"]}
    assert "Path 0 stopped being finite" in summary(certificate)
    assert verify(tmp_path) == []
    assert annealing(certificate).axes[0].lines


def test_without_any_checkpoint_there_is_no_certificate(tmp_path, monkeypatch):
    run = pipeline(tmp_path, ANNEALED)
    break_paths(monkeypatch, run, [3, 3])
    with pytest.raises(GibbscertError, match=r"No path reached.*step_scale"):
        run.certificate()
