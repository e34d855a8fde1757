import json
import pickle

import h5py
import pytest
import torch

import gibbscert
from gibbscert.artifacts import hdf5
from gibbscert.artifacts.files import read_json
from gibbscert.cli.main import main
from gibbscert.errors import GibbscertError
from gibbscert.verify import verify
from tests.support import pipeline


def test_load_gives_the_certified_network_without_pickles(finished, monkeypatch):
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.setattr(pickle, name, None)
    network, data = gibbscert.load(finished), hdf5.read(finished / "data.h5", "data")
    section = read_json(finished / "certificate.json")["methods"]["annealed"]
    assert isinstance(network, torch.nn.Module)
    for part in ("train", "test"):
        x = torch.from_numpy(data[f"{part}/x"])
        wrong = network(x).argmax(1).numpy() != data[f"{part}/y"]
        assert wrong.mean() == pytest.approx(section[part]["zero_one"])
        assert torch.equal(network(x), network(x.flatten(1).float()))


def test_an_untouched_result_verifies(finished, capsys):
    assert main(["verify", str(finished)]) == 0
    assert "cannot check" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("file", "array", "place", "named"),
    [
        ("annealed/network.h5", "weights", slice(0, 200), "train error"),
        ("annealed/network.h5", "weights", 0, "network"),
        ("data.h5", "train/y", slice(0, 50), "train error"),
        ("data.h5", "train/x", (0, 0, 0), "data"),
        ("annealed/paths/path_0.h5", "trace/kick", 5, "complexity"),
        ("annealed/paths/path_1.h5", "trace/beta", 5, "βs"),
        ("annealed/paths/path_1.h5", "trace/potential", 5, "path_1"),
    ],
)
def test_an_altered_array_is_named(scratch, capsys, file, array, place, named):
    with h5py.File(scratch / file, "r+") as opened:
        opened[array][place] = 1
    assert main(["verify", str(scratch)]) == 1
    assert named in capsys.readouterr().out


@pytest.mark.parametrize(
    ("file", "keys", "named"),
    [
        ("annealed/certificate.json", ["certificates", 0, "value"], "zero_one kl bound"),
        ("annealed/certificate.json", ["certificates", 11, "value"], "randomised"),
        ("annealed/certificate.json", ["methods", "annealed", "complexity"], "complexity"),
        ("annealed/certificate.json", ["methods", "annealed", "selection_cost"], "selection"),
        ("annealed/certificate.json", ["methods", "annealed", "train", "zero_one"], "train error"),
        ("annealed/certificate.json", ["delta"], "bound"),
        ("annealed/certificate.json", ["n"], "n: stated"),
        ("certificate.json", ["methods", "annealed", "complexity"], "differs"),
    ],
)
def test_an_altered_figure_is_named(scratch, capsys, file, keys, named):
    inner = content = read_json(scratch / file)
    for key in keys[:-1]:
        inner = inner[key]
    inner[keys[-1]] *= 0.99
    (scratch / file).write_text(json.dumps(content))
    assert main(["verify", str(scratch)]) == 1
    assert named in capsys.readouterr().out


def test_a_metropolised_path_verifies_until_its_trace_is_altered(tmp_path):
    anneal = {"sampler": "hmc", "paths": 1}
    certificate = pipeline(tmp_path, {"methods": "annealed", "anneal": anneal}).certificate()
    assert certificate["methods"]["annealed"]["sampler"] == "hmc"
    assert verify(tmp_path) == []
    with h5py.File(tmp_path / "annealed/paths/path_0.h5", "r+") as file:
        file["trace/potential"][5] = 1
    assert any("complexity" in difference for difference in verify(tmp_path))


def test_load_refuses_another_network_and_an_empty_folder(scratch, tmp_path):
    with h5py.File(scratch / "annealed" / "network.h5", "r+") as file:
        file["weights"][0] = 1
    with pytest.raises(GibbscertError, match="not the network"):
        gibbscert.load(scratch)
    with pytest.raises(GibbscertError, match="no certified network"):
        gibbscert.load(tmp_path)
