"""The drawn networks and the two limits of F, from a config to the files."""

import math
import shutil

import h5py
import numpy as np
import pytest
import torch
from scipy.special import logsumexp
from torch import nn

import gibbscert
from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import read_json
from gibbscert.certificate.claims import find
from gibbscert.certificate.schema import claims_of
from gibbscert.data.dataset import Dataset
from gibbscert.methods.verification.verify import verify
from gibbscert.report.wording import guarantee
from tests.support import pipeline

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:These networks|`predict` uses another"),
]
GIBBS = {"methods": ["gibbs"]}


def drawn_entry(certificate):
    return find(claims_of(certificate), "gibbs", variant="drawn")


def test_f_lies_between_its_limits_and_the_drawn_networks_have_their_density_ratio(tmp_path):
    """A linear network's logits differ by a·x + b, so Z is an integral over a plane."""
    changes = {
        **GIBBS,
        "model": {"hidden": []},
        "prior": {"variance": 1.0},
        "lambda": 1.5,
        "betas": [0.05, 0.2, 0.5],
        "hmc": {"draws": 60, "prior_draws": 100, "warmup": 20, "steps": None},
        "free_energy": {"steps": 150, "paths": 4},
    }
    generator, run = np.random.default_rng(0), pipeline(tmp_path, changes)
    x = generator.standard_normal((200, 1))
    y = (x[:, 0] + 0.5 * generator.standard_normal(200) > 0).astype(int)
    run.data(Dataset(x, y, ["a", "b"]))
    found = read_json(run.make("gibbs/free_energy.json"))

    def potential(a, b):
        margins = (2 * y - 1) * (a[..., None] * x[:, 0] + b[..., None])
        return 1.5 * (np.logaddexp(0, -margins) / math.log(1e4)).clip(0, 1).sum(-1)

    mean, nodes = hdf5.read(tmp_path / "prior.h5", "prior")["mean"], np.linspace(-7, 7, 141)
    u = potential(*np.meshgrid(*(mean[k + 1] - mean[k] + 2**0.5 * nodes for k in (0, 2))))
    weights = -np.add.outer(nodes**2, nodes**2) / 2
    exact = logsumexp(weights) - logsumexp(weights - u)
    assert found["lower"] < exact < found["upper"] < found["lower"] + 4
    assert found["status"] == "estimate"

    certificate = read_json(tmp_path / "gibbs/certificate.json")
    w = hdf5.read(tmp_path / "gibbs/networks.h5", "networks")["weights"]
    ratio = exact - potential(w[:, 1] - w[:, 0], w[:, 3] - w[:, 2]).mean()
    assert ratio < drawn_entry(certificate)["divergence"] < ratio + 3
    whole = certificate["methods"]["gibbs"]["range_once"]
    mean_u = np.exp(weights - u - logsumexp(weights - u)).ravel() @ u.ravel()
    assert whole["potential_lower"] < mean_u
    assert exact < whole["neg_log_z_upper"] < exact + 4
    stones = certificate["methods"]["gibbs"]["stepping_stones"]["works"]
    assert np.mean(stones) == pytest.approx(exact, abs=0.5)


def test_load_gives_a_network_at_random_for_each_row(finished):
    predictor, data = (
        gibbscert.load(finished, method="gibbs"),
        hdf5.read(finished / "data.h5", "data"),
    )
    x, y = torch.from_numpy(data["train/x"]), torch.from_numpy(data["train/y"])
    certificate = read_json(finished / "certificate.json")
    each = torch.stack([network(x) for network in predictor.networks])
    errors = (each.argmax(2) != y).sum(1).tolist()
    assert errors == certificate["methods"]["gibbs"]["drawn"]["errors"]
    assert drawn_entry(certificate)["risk"] == pytest.approx(np.mean(errors) / 300)
    torch.manual_seed(0)
    first, second = predictor(x), predictor(x)
    used = (first == each).all(2)
    assert (used.sum(0) == 1).all()
    assert (abs(used.sum(1) - 75) < 4.5 * math.sqrt(300 * 3 / 16)).all()
    assert not torch.equal(first, second)
    assert predictor.classes == certificate["data"]["classes"]


def test_load_names_what_it_cannot_give(scratch, tabled):
    assert torch.equal(
        *(next(gibbscert.load(scratch, method=m).parameters()) for m in (None, "annealed"))
    )
    with pytest.raises(GibbscertError, match="one of 'annealed', 'holdout', 'gibbs'"):
        gibbscert.load(scratch, method="Gibbs")
    with pytest.raises(GibbscertError, match="no network of the method gibbs"):
        gibbscert.load(tabled, method="gibbs")
    with pytest.warns(UserWarning, match="not the network that `predict` uses"):
        gibbscert.load(tabled, method="annealed")
    with pytest.warns(UserWarning, match="uses another net"), pytest.warns(match="chains failed"):
        gibbscert.load(scratch, method="gibbs")
    with h5py.File(scratch / "gibbs/networks.h5", "r+") as file:
        file["weights"][2, 0] = 1
    with pytest.raises(GibbscertError, match="not the network"):
        gibbscert.load(scratch, method="gibbs")


def test_the_settings_fix_the_bound_on_f_and_stepping_stones_need_no_path(tmp_path, finished):
    changes = {**GIBBS, "free_energy": {"bound": "stepping_stones"}}
    certificate = pipeline(tmp_path, changes).certificate()
    by_path = read_json(finished / "certificate.json")["methods"]["gibbs"]
    section = certificate["methods"]["gibbs"]
    expected = section["stepping_stones"]["neg_log_z"] + math.log(100) / 4
    assert section["drawn"]["neg_log_z_upper"] == pytest.approx(expected)
    assert by_path["stepping_stones"] == section["stepping_stones"]
    assert by_path["drawn"]["neg_log_z_upper"] == by_path["drawn"]["works"][0] - math.log(
        0.2 * 0.05
    )
    assert by_path["gradients"] == section["gradients"] + 1 + 8 * 5 + 40
    assert not (tmp_path / "gibbs" / "paths").exists()
    assert "one of the 4 networks that were drawn" in guarantee(certificate)
    assert verify(tmp_path) == []
    with pytest.raises(GibbscertError, match='method="gibbs"'):
        gibbscert.load(tmp_path)


def test_the_paths_u_is_the_posteriors_own_and_the_other_betas_play_no_part(tmp_path, finished):
    changes = {**GIBBS, "balance": True, "betas": [1]}
    both = pipeline(tmp_path, changes).certificate(), read_json(finished / "certificate.json")
    for variant in ("drawn", "range_once"):
        ours, whole = (find(claims_of(each), "gibbs", variant=variant) for each in both)
        assert ours == whole is not None


def test_a_path_that_overheats_leaves_a_true_bound_and_a_warning(tmp_path):
    changes = {**GIBBS, "free_energy": {"step_scale": 1e4}, "prior": {"variance": 30}}
    certificate = pipeline(tmp_path, changes).certificate()
    assert any("Forward path 0 overheated" in each for each in certificate["warnings"])
    assert certificate["methods"]["gibbs"]["drawn"]["neg_log_z_upper"] == 300
    assert verify(tmp_path) == []


def test_a_copy_of_a_path_is_refused(tmp_path):
    run = pipeline(tmp_path, {**GIBBS, "free_energy": {"paths": 2}})
    shutil.copy(run.make("gibbs/paths/forward_0.h5"), run.make("gibbs/paths/forward_1.h5"))
    with pytest.raises(GibbscertError, match="copy of another path"):
        run.certificate()
    with pytest.raises(GibbscertError, match="a chain of its own"):
        run.make("gibbs/paths/backward_4.h5")


@pytest.mark.parametrize(
    ("file", "other"),
    [
        ("forward_0.h5", {"data": {"train_size": 400}}),
        ("backward_0.h5", {"lambda": 1.1}),
        ("backward_0.h5", {"hmc": {"draws": 40}}),
    ],
)
def test_the_limits_of_f_refuse_a_path_of_another_problem(tmp_path, file, other):
    own, target = (
        {**GIBBS, "betas": [1], "free_energy": {"bound": "stepping_stones"}},
        "gibbs/paths",
    )
    foreign = pipeline(tmp_path / "other", {**own, **other}).make(f"{target}/{file}")
    run = pipeline(tmp_path / "own", own)
    shutil.copy(foreign, run.make(f"{target}/{file}"))
    with pytest.raises(GibbscertError, match=f"{file} was made from other rows, settings or draws"):
        run.make("gibbs/free_energy.json")


@pytest.mark.filterwarnings("ignore:β = 1")
def test_a_users_module_is_drawn_loaded_and_verified(tmp_path):
    x = np.random.default_rng(0).standard_normal((60, 3)).astype(np.float32)
    model = nn.Sequential(nn.Linear(3, 2), nn.Tanh(), nn.Linear(2, 1))
    short = {"betas": [1], "hmc": {"draws": 8, "warmup": 4, "chains": 2, "prior_draws": 8}}
    short |= {"free_energy": {"steps": 10, "pilot_steps": 4}, "prior": {"variance": 1}}
    short |= {"anneal": {"steps": 4, "pilot_steps": 4}, "methods": ["gibbs"]}
    gibbscert.certify(model, x, x[:, 0] > 0, out=tmp_path, device="cpu", **short)
    predictor = gibbscert.load(tmp_path, model, method="gibbs")
    assert predictor(x).shape == (60, 2)
    assert not torch.equal(*(each(x) for each in predictor.networks))
    assert verify(tmp_path, model) == []
