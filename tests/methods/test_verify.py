import json
import pickle
import shutil
import sys

import h5py
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import gibbscert
from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import read_json
from gibbscert.certificate.schema import write_certificate
from gibbscert.cli.main import main
from gibbscert.methods.verification.verify import verify
from tests.support import pipeline

pytestmark = pytest.mark.slow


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
        ("chains/beta_1.0.h5", "draws/train_zero_one", 5, "train.zero_one.mean"),
        ("chains/beta_0.2.h5", "draws/potential", 5, "stepping_stones.works"),
        ("chains/beta_1.0.h5", "last_weights", (0, 0), "not the chains' last draws"),
        ("gibbs/networks.h5", "weights", (1, slice(0, 400)), "drawn.errors"),
        ("gibbs/paths/forward_0.h5", "trace/kick", 5, "drawn.works[0]"),
        ("mfvi/posterior.h5", "mean", 5, "methods.mfvi.kl"),
        ("mfvi/weighted/evaluation.h5", "train/zero_one", 5, "mfvi weighted"),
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
        ("annealed/certificate.json", ["methods", "annealed", "selection_cost"], "selection_cost"),
        ("annealed/certificate.json", ["methods", "annealed", "train", "zero_one"], "train error"),
        ("annealed/certificate.json", ["certificates", -1, "value"], "balanced"),
        ("gibbs/certificate.json", ["methods", "gibbs", "drawn", "potential"], "drawn.potential"),
        ("gibbs/certificate.json", ["certificates", -8, "value"], "gibbs drawn zero_one kl"),
        ("gibbs/certificate.json", ["certificates", -4, "value"], "gibbs range_once betting"),
        ("gibbs/certificate.json", ["methods", "gibbs", "range_once", "kl_upper"], "kl_upper"),
        ("annealed/certificate.json", ["delta"], "delta"),
        ("annealed/certificate.json", ["n"], "json: n: "),
        ("certificate.json", ["methods", "annealed", "complexity"], "annealed.complexity"),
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


@pytest.mark.parametrize("use", [gibbscert.load, verify])
@pytest.mark.parametrize("name", ["certificate.json", "network.h5"])
def test_a_file_in_place_of_its_folder_is_named_as_the_cause(scratch, use, name):
    with pytest.raises(GibbscertError, match="is a file"):
        use(scratch / "annealed" / name)


def leaves(value, keys=()):
    if isinstance(value, dict | list) and value:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*keys, key))
    else:
        yield keys


def altered(value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + 1 if isinstance(value, int) else value * 0.99 or 0.01
    return f"{value}x" if isinstance(value, str) else ["x"]


def rewrite(file, change):
    content = read_json(file)
    change(content)
    file.write_text(json.dumps(content))


@pytest.fixture(scope="module")
def reusable(finished, tmp_path_factory):
    return shutil.copytree(finished, tmp_path_factory.mktemp("verify") / "digits")


@settings(max_examples=50)
@given(data=st.data())
def test_any_altered_field_is_named(reusable, data):
    """All but `code` and `versions`, which say what made a file and which no other file repeats."""
    file = (
        reusable
        / data.draw(st.sampled_from(["", "annealed", "gibbs", "mfvi"]))
        / "certificate.json"
    )
    original, content = file.read_text(), read_json(file)
    top = data.draw(st.sampled_from([*content, *["claims", "certificates", "methods"] * 5]))
    places = [keys for keys in leaves(content[top], (top,)) if not {"code", "versions"} & {*keys}]
    *path, last = keys = data.draw(st.sampled_from(places))
    inner = content
    for key in path:
        inner = inner[key]
    inner[last] = altered(inner[last])
    try:
        file.write_text(json.dumps(content))
        differences = "\n".join(verify(reusable))
    finally:
        file.write_text(original)
    names = [key for key in keys if isinstance(key, str)]
    name = "config" if "config" in names else names[-1]
    assert name in differences or (name == "variant" and "certificates[" in differences)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda c: c["certificates"].clear(), "certificates"),
        (lambda c: c["certificates"].pop(), "it is missing"),
        (lambda c: c["certificates"].append("0.01"), "certificates"),
        (lambda c: c["certificates"].append({**c["certificates"][0], "value": 0.01}), "value"),
        (lambda c: c["certificates"][0].update(method="Annealed"), "method"),
        (lambda c: c["assumptions"].pop(), "assumptions"),
        (lambda c: c["assumptions"].reverse(), "sentences.assumptions"),
        (lambda c: c["assumption_ids"].pop(), "assumption_ids"),
        (lambda c: c["data"]["classes"].reverse(), "classes"),
        (lambda c: c.update(headline=0.01), "headline"),
        (lambda c: c.update(format=1), "assumptions"),
        (lambda c: c["methods"].update(holdout=None), "holdout"),
        (lambda c: c.pop("methods"), "methods"),
        (lambda c: c["provenance"]["config"].update(features={"bins": 4}), "provenance.config"),
    ],
)
def test_the_same_change_in_every_copy_is_named(scratch, change, named):
    for file in scratch.rglob("certificate.json"):
        rewrite(file, change)
    assert named in "\n".join(verify(scratch))


@pytest.mark.parametrize(
    ("files", "named"),
    [("**/certificate.json", "one of data.h5"), ("certificate.json", "own files")],
)
def test_sentences_that_other_files_hold_are_compared_with_those(tabled, tmp_path, files, named):
    copy = shutil.copytree(tabled, tmp_path / "copy")
    for file in copy.glob(files):
        content = read_json(file)
        content["assumptions"][-1] = "It holds for any data."
        write_certificate(file, content)  # with a new checksum
    assert named in "\n".join(verify(copy))


def with_network_meta(folder, change, *, new_digest):
    file = folder / "annealed" / "network.h5"
    network = hdf5.read(file, "network")
    change(network.meta)
    hdf5.write(file, "network", network.arrays, network.meta)
    digest = hdf5.content_digest(network.arrays, network.meta)
    for name in ("certificate.json", "annealed/certificate.json") if new_digest else ():
        rewrite(folder / name, lambda c: c["methods"]["annealed"].update(network_digest=digest))


def test_swapped_classes_are_named_even_with_a_new_digest(scratch):
    with_network_meta(scratch, lambda meta: meta["classes"].reverse(), new_digest=True)
    assert "network.h5: classes" in "\n".join(verify(scratch))


@pytest.mark.parametrize("new_digest", [False, True])
def test_a_factory_that_only_the_network_names_is_not_imported(scratch, monkeypatch, new_digest):
    monkeypatch.chdir(scratch)
    monkeypatch.delitem(sys.modules, "unasked", raising=False)
    (scratch / "unasked.py").write_text("build = None")
    with_network_meta(
        scratch, lambda meta: meta["model"].update(factory="unasked:build"), new_digest=new_digest
    )
    assert "--factory" in "\n".join(verify(scratch))
    assert "unasked" not in sys.modules
    assert verify(scratch, factory="unasked:build")
    assert sys.modules.pop("unasked")


def test_a_mistake_in_the_products_own_arithmetic_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "gibbscert.methods.gibbs.integrated.cantelli_margin", lambda mcse, alpha: mcse
    )
    monkeypatch.setattr("gibbscert.bounds.intervals.kl_upper", lambda mean, budget: mean)
    pipeline(tmp_path, {"methods": ["gibbs", "mfvi"]}).certificate()
    differences = "\n".join(verify(tmp_path))
    assert "gibbs asymptotic error kl bound].risk" in differences
    assert "gibbs kl_inverse error kl bound].divergence" in differences
