import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.stats import beta
from torch import nn

import gibbscert
from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.certificate.claims import find
from gibbscert.certificate.schema import claims_of
from gibbscert.config.resolve import resolve
from gibbscert.data import splits
from gibbscert.data.dataset import Companions, Dataset, Learning
from gibbscert.methods.shared import data as data_stage
from gibbscert.methods.verification.verify import verify
from gibbscert.nn.features.warps import Warps, warped
from gibbscert.report.summary import summary
from gibbscert.run.pipeline import Pipeline
from tests.support import SMALL, patients, pipeline, table_pipeline

pytestmark = pytest.mark.slow

MEMORISING = {
    **SMALL,
    "data": {"train": "given"},
    "model": {"hidden": [32]},
    "prior": {"learn": 0.5, "variance": 1e-5, "training": {"penalty": 0.01, "steps": 200}},
    "methods": ["annealed", "mfvi", "gibbs"],
    "anneal": {"steps": 6, "pilot_steps": 6, "checkpoints": 2, "beta_max": 1},
}


def on_coin_flips(folder):
    """Every network's true error is ½. Returns the smallest 0-1 certificate of each method."""
    generator = np.random.default_rng(0)
    rows = Dataset(
        generator.standard_normal((400, 60)), generator.integers(2, size=400), ["a", "b"]
    )
    run = Pipeline(resolve({"experiments": {"x": MEMORISING}}).run("x"), "x", folder, device="cpu")
    run.data(rows)
    certificate = run.certificate()
    entries = [e for e in certificate["certificates"] if e["loss"] == "zero_one"]
    methods = MEMORISING["methods"]
    least = [
        min(e["value"] for e in entries if e["method"] == m and "class" not in e) for m in methods
    ]
    return certificate, [*least, certificate["prior"]["learnt"]["test_set_bound"]]


def test_a_prior_that_memorises_its_rows_certifies_nothing_on_random_labels(tmp_path):
    certificate, bounds = on_coin_flips(tmp_path)
    assert certificate["n"] == 200
    assert min(bounds) > 0.5
    data, network = hdf5.read(tmp_path / "data.h5", "data"), gibbscert.load(tmp_path)
    assert (network(data["learning/x"]).argmax(1).numpy() == data["learning/y"]).mean() > 0.99
    errors = certificate["prior"]["learnt"]["errors"]
    assert bounds[-1] == pytest.approx(beta.ppf(0.95, errors + 1, 200 - errors))
    assert "test-set bound" in summary(certificate)
    assert verify(tmp_path) == []


def test_a_leak_would_show(tmp_path, monkeypatch):
    def leaking(dataset, share, seed):
        split = splits.with_rows_to_learn_from(dataset, share, seed)
        return replace(split, learning=Learning(dataset.x, dataset.y, np.arange(400)))

    monkeypatch.setattr(data_stage, "with_rows_to_learn_from", leaking)
    assert max(on_coin_flips(tmp_path)[1]) < 0.5


def test_the_split_is_blind_and_keeps_groups_whole():
    groups, of = np.arange(40), np.repeat(np.arange(40), 2)
    rows = Dataset(groups[:, None], groups % 2, ["a", "b"], group="g")
    rows.companions = Companions(of[:, None], of % 2, of)
    split = splits.with_rows_to_learn_from(rows, 0.3, 1)
    assert (len(split.y), len(split.learning.y)) == (28, 36)
    assert not set(split.x.flat) & set(split.learning.x.flat)
    assert np.array_equal(split.x[split.companions.of], split.companions.x)
    other = splits.with_rows_to_learn_from(replace(rows, y=0 * rows.y), 0.3, 1)
    assert np.array_equal(other.x, split.x)
    with pytest.raises(GibbscertError, match="4 to certify"):
        splits.with_rows_to_learn_from(rows, 0.9, 1)


def test_a_table_chooses_its_architecture_for_free_and_pays_for_its_variance(tmp_path):
    training = {"hidden": [[], [4]], "penalty": 0.1, "steps": 40}
    changes = {
        "data": {"drop": [], "group": "patient"},
        "model": {"hidden": None},
        "prior": {"learn": 0.4, "variance": None, "training": training},
        "search": {"steps": 8, "variance": [1e-4, 1e-2], "p_min": []},
        "holdout": {"hidden": [[]]},
    }
    certificate = table_pipeline(tmp_path, patients(), changes).certificate()
    assert (certificate["candidates"], certificate["n"]) == (2, 38)
    assert certificate["prior"]["learnt"]["trained_on"] == 3 * 26
    held = find(claims_of(certificate), "holdout")["count"]
    assert certificate["methods"]["holdout"]["trained_on"] == 3 * (64 - held) + 16  # the slice
    assert verify(tmp_path) == []


def test_a_mean_from_another_split_is_refused(tmp_path):
    training = {"penalty": 1, "steps": 10, "shift": 1, "warp": 0.1}
    changes = {"methods": ["annealed"], "prior": {"learn": 0.5, "training": training}}
    pipeline(tmp_path / "a", changes, {"seed": 1}).make("prior.h5")
    run = pipeline(tmp_path / "b", changes)
    run.certificate()
    shutil.copy(tmp_path / "a" / "learnt.h5", tmp_path / "b")
    assert any("learnt.h5" in line for line in verify(tmp_path / "b"))
    with pytest.raises(GibbscertError, match="may have seen certified rows"):
        run.do(run.stage_for(Path("prior.h5")))
    shutil.copy(tmp_path / "a" / "prior.h5", tmp_path / "b")
    run.finished -= {path for path in run.finished if len(path.parts) > 1}
    with pytest.raises(GibbscertError, match="may have seen certified rows"):
        run.make("annealed/certificate.json")


def test_a_users_module_learns_its_prior():
    x = np.random.default_rng(0).standard_normal((300, 4))
    prior = {"learn": 0.5, "variance": 1e-3, "training": {"penalty": 0.1, "steps": 100}}
    anneal = MEMORISING["anneal"]
    result = gibbscert.certify(nn.Linear(4, 2), x, x[:, 0] > 0, prior=prior, anneal=anneal)
    assert result.certificate["n"] == 150
    assert result.value < 0.15


def test_shifts_and_flips_move_whole_pixels():
    x = torch.zeros(200, 7, 9)
    x[:, 3, 3] = 1
    moved = warped(x, Warps(shift=1, flip=True).draw(np.random.default_rng(0), x, 200))
    assert moved.flatten(1).amax(1).min() > 0.999
    places = {tuple(place[1:]) for place in (moved > 0.5).nonzero().tolist()}
    assert places == {(i, j) for i in (2, 3, 4) for j in (2, 3, 4, 5, 6)}
    with pytest.raises(GibbscertError, match="need images"):
        Warps(shift=1).draw(np.random.default_rng(0), x.flatten(1), 2)
