import math
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import softmax
from scipy.stats import binom, entropy

import gibbscert
from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import read_json
from gibbscert.certificate.claims import find
from gibbscert.certificate.schema import claims_of
from gibbscert.data.dataset import Dataset
from gibbscert.report.summary import summary
from tests.support import pipeline

pytestmark = pytest.mark.slow


def inverted(q, budget):
    """The largest p with kl(q‖p) ≤ budget, by scipy's entropy and root finder."""

    def excess(p):
        return entropy([q, 1 - q], [p, 1 - p]) - budget

    return 1 if q == 1 or excess(1 - 1e-14) < 0 else brentq(excess, q, 1 - 1e-14, xtol=1e-14)


def test_every_entry_can_be_redone_by_hand(finished):
    certificate = read_json(finished / "certificate.json")
    entries = [entry for entry in certificate["certificates"] if entry.get("variant") != "balanced"]
    labels = "method", "loss", "bound", "interval", "variant", "class"
    keys = [tuple(map(entry.get, labels)) for entry in entries]
    assert certificate["n"] == 300
    assert len(set(keys)) == len(keys) == 32 + 2 + 16 + 12 + 10
    for entry in entries:
        assert sum(entry["delta_split"].values()) == pytest.approx(0.05)
        n = entry.get("n", 300)
        j = np.arange(int(n * entry["value"]) + 1)
        moment = binom.pmf(j, n, j / n).sum() if entry.get("one_sided") else 2 * math.sqrt(n)
        confidence = math.log(moment / entry["delta_split"]["bound"])
        budget = (entry["divergence"] + confidence + entry["selection_cost"]) / n
        lam = entry.get("lambda")
        value = (entry["risk"] + budget / lam) / (1 - lam / 2) if lam else None
        assert entry["value"] == pytest.approx(min(1, value or inverted(entry["risk"], budget)))
        assert entry["assumptions"]
        assert entry["status"] != "rigorous" or entry["method"] != "gibbs"
        if "variant" not in entry:
            assert entry["value"] > certificate["methods"][entry["method"]]["test"][entry["loss"]]


def test_the_inputs_of_the_entries_follow_from_the_files_by_plain_numpy(finished):
    data, certificate = (
        hdf5.read(finished / "data.h5", "data"),
        read_json(finished / "certificate.json"),
    )
    x, y = (data["train/x"].reshape(300, 64) / 16 - 0.1307) / 0.3081, data["train/y"]

    def error_and_potential(weights):
        first, bias, second, last = np.split(weights.astype(float), np.cumsum([6 * 64, 6, 10 * 6]))
        logits = (x @ first.reshape(6, 64).T + bias).clip(0) @ second.reshape(10, 6).T + last
        likelihood = softmax(logits, 1)[np.arange(300), y].clip(1e-4)
        return (logits.argmax(1) != y).mean(), np.log(likelihood).sum() / np.log(1e-4)

    def assert_inputs(entry, risk, divergence):
        assert (entry["risk"], entry["divergence"]) == pytest.approx((risk, divergence), abs=1e-3)

    entries, chosen = certificate["claims"], certificate["methods"]["annealed"]
    path = hdf5.read(finished / f"annealed/paths/path_{chosen['path']}.h5", "path")
    kicks = path["trace/kick"][: path["checkpoints/step"][chosen["checkpoint"]] + 1]
    delivered = hdf5.read(finished / "annealed/network.h5", "network")["weights"]
    assert_inputs(find(entries, "annealed"), error_and_potential(delivered)[0], kicks.sum())

    forward = hdf5.read(finished / "gibbs/paths/forward_0.h5", "work")
    work = forward["trace/kick"].sum() + error_and_potential(forward["weights"])[1]
    drawn = hdf5.read(finished / "gibbs/networks.h5", "networks")["weights"]
    error, potential = np.mean(list(map(error_and_potential, drawn)), 0)
    assert_inputs(find(entries, "gibbs", variant="drawn"), error, work + np.log(100) - potential)


def test_comparisons_need_both_methods(finished):
    certificate = read_json(finished / "certificate.json")
    gibbs, mfvi = (certificate["methods"][name] for name in ("gibbs", "mfvi"))
    alone = read_json(finished / "gibbs" / "certificate.json")["claims"]
    assert not find(alone, "gibbs", interval="sanity")
    sanity = find(claims_of(certificate), "gibbs", interval="sanity")
    objective = 300 * mfvi["train"]["cross_entropy"] + mfvi["kl"]
    assert sanity["divergence"] > objective
    assert certificate["comparison"]["kl_mfvi_to_gibbs"]["value"] == objective - gibbs["neg_log_z"]
    assert gibbs["kl"] == pytest.approx(gibbs["neg_log_z"] - 300 * gibbs["train"]["cross_entropy"])
    assert "the certified network is at most" in summary(certificate).splitlines()[1]


def test_test_rows_never_enter_a_certificate(finished, tmp_path):
    run = pipeline(tmp_path)
    with h5py.File(tmp_path / "data.h5", "r+") as file:
        file["test/y"][:] = 0
    assert (
        run.certificate()["certificates"]
        == read_json(finished / "certificate.json")["certificates"]
    )


def test_random_labels_give_no_certificate_below_chance(tmp_path):
    """The network memorises them, so only the complexity stands between it and a false claim."""
    anneal = {"steps": 300, "beta_max": 200, "checkpoints": 12, "paths": 1}
    changes = {"methods": ["annealed"], "prior": {"variance": 1}, "anneal": anneal}
    run, generator = pipeline(tmp_path, changes), np.random.default_rng(0)
    rows = Dataset(
        generator.standard_normal((100, 60)), generator.integers(2, size=100), ["a", "b"]
    )
    run.data(rows)
    points = run.certificate()["methods"]["annealed"]["points"]
    assert min(point["train"]["zero_one"] for point in points) < 0.1
    assert min(point["value"] for point in points) > 0.5


def test_chains_open_in_arviz_and_moments_match_the_weights(tmp_path):
    run = pipeline(tmp_path, {"hmc": {"keep_every": 1}})
    file = run.make("chains/beta_1.0.h5")
    data, chains = gibbscert.open_chains(file), hdf5.read(file, "chains")
    assert data.posterior["test_zero_one"].shape == data.sample_stats["diverging"].shape == (4, 24)
    weights = data.thinned["weights"].values.astype(float)
    np.testing.assert_allclose(chains["moments/weights_mean"], weights.mean(1), atol=1e-12)
    np.testing.assert_allclose(chains["moments/weights_m2"], weights.var(1) * 24, atol=1e-10)
    repeats = (weights[:, 1:] == weights[:, :-1]).all(-1)
    np.testing.assert_array_equal(repeats, ~data.sample_stats["accepted"].values[:, 1:])


def test_paths_of_another_pilot_are_refused(scratch):
    run = pipeline(scratch, {"anneal": {"steps": 41}})
    run.finished.add(Path("annealed/paths/path_1.h5"))
    with pytest.raises(GibbscertError, match=r"path_1\.h5 was made from another"):
        run.make("annealed/certificate.json")
