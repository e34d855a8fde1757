"""What a result in Python can do."""

import gc
import math
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import gibbscert
from gibbscert import GibbscertError, bounds
from gibbscert.base import hdf5
from gibbscert.base.files import read_json
from gibbscert.nn.delivery.export_formats import FORMATS, Format
from tests.api.zoo import QUICK, X, Y, certify, frozen_backbone
from tests.support import ROOT, TINY

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def result():
    anneal = {**QUICK["anneal"], "paths": 2}
    return certify(nn.Linear(8, 2), anneal=anneal, test=(X[:9], Y[:9]), candidates=3, classes=None)


def test_the_certificate_is_a_function_of_the_path(result):
    path = result.path
    nats = path.complexity + path.selection_cost
    each = [
        bounds.one_sided_upper(*pair[:1], path.n, pair[1], path.delta)
        for pair in zip(path.error, nats, strict=True)
    ]
    assert min(each) == each[path.chosen] == result.value
    assert math.fsum(np.exp(-path.selection_cost)) == pytest.approx(1 / 3)
    assert set(path.number) == {0, 1} and 1 in path.beta and not np.isnan(path.test_error).any()


def test_it_verifies_exports_plots_and_shows_itself(result, tmp_path):
    result.verify()
    described = result.export(tmp_path / "m.pt2")
    assert read_json(described)["classes"] == ["0", "1"]
    exported = torch.export.load(tmp_path / "m.pt2").module()(torch.tensor(X))
    torch.testing.assert_close(exported, result.network(torch.tensor(X)))
    figure = result.plot()
    assert list(figure.axes[0].lines[0].get_xdata()) == list(result.path.beta[:3])
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert "data:image/png" in result.report()
    assert "true error of the certified network" in result._repr_html_()


def test_it_has_the_figures_that_an_audit_of_its_network_has(result, tmp_path):
    audited = gibbscert.audit(result.network, X, Y, independent=True)
    assert type(audited) is type(result) and audited != result
    assert (result.errors, result.n) == (audited.errors, audited.n)
    assert [each[:2] for each in result.per_class.values()] == [
        each[:2] for each in audited.per_class.values()
    ]
    [joint] = [e for e in result.certificate["certificates"] if e.get("variant") == "balanced"]
    assert result.balanced == joint["value"]
    assert result.assumptions == result.certificate["certificates"][0]["assumptions"]
    with pytest.raises(GibbscertError, match="no network to export"):
        audited.export(tmp_path / "m.pt2")


def test_nothing_that_an_audits_result_does_imports_torch():
    script = """
import pickle, sys, numpy as np, gibbscert
x = np.linspace(-1, 1, 60)[:, None]
result = gibbscert.audit(lambda rows: rows[:, 0] > 0, x, x[:, 0] > 0.1, independent=True)
result = pickle.loads(pickle.dumps(result))
str(result), repr(result), result.report(), result.verify(), result.plot()
print(result.errors, "torch" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["3", "False"], done.stderr


def test_its_rows_are_deleted_with_it_and_no_pickle_holds_them():
    result = certify(nn.Linear(8, 2))
    folder, pickled = result._folder.path, pickle.dumps(result)
    assert folder.stat().st_mode & 0o077 == 0 and X[5].tobytes() not in pickled
    del result
    gc.collect()
    assert not folder.exists()
    with pytest.raises(GibbscertError, match="are gone"):
        pickle.loads(pickled).verify()


def test_without_its_files_it_exports_only_the_certified_function(tmp_path, monkeypatch):
    result = pickle.loads(pickle.dumps(certify(frozen_backbone(), constants=["0"])))
    gc.collect()
    assert "made-up" in read_json(result.export(tmp_path / "m.pt2"))["checked_on"]
    exported = torch.export.load(tmp_path / "m.pt2").module()(torch.tensor(X))
    torch.testing.assert_close(exported, result.network(torch.tensor(X)))

    def doubled(rows):
        return [2 * result.network(torch.tensor(rows)).detach().numpy()]

    monkeypatch.setitem(FORMATS, ".pt2", Format(lambda *_: b"", lambda _: doubled))
    with pytest.raises(GibbscertError, match="answers otherwise"):
        result.export(tmp_path / "other.pt2")
    next(result.network.parameters()).data += 1
    with pytest.raises(GibbscertError, match="may have been changed"):
        result.export(tmp_path / "other.pt2")
    assert not (tmp_path / "other.pt2").exists()


def test_it_answers_only_for_its_own_files(tmp_path):
    first = certify(nn.Linear(8, 2), out=tmp_path, candidates=2)
    second = certify(nn.Linear(8, 2), out=tmp_path, candidates=2, seed=1)
    with pytest.raises(GibbscertError, match="not this result's certificate"):
        first.export(tmp_path / "m.pt2")
    network = hdf5.read(file := tmp_path / "annealed/network.h5", "network")
    hdf5.write(file, "network", {**network.arrays, "weights": -network["weights"]}, network.meta)
    with pytest.raises(GibbscertError, match="NOT verified"):
        second.verify()


def test_an_estimators_result_and_an_audit_do_the_same(tmp_path):
    labels = np.array(["<b>$x", "b"])[Y]
    model = gibbscert.CertifiedClassifier(settings=TINY).fit(
        pd.DataFrame(X), labels, np.arange(120) // 2
    )
    audit = gibbscert.audit(lambda _: labels, X, labels, groups=np.arange(120) // 2)
    for result in (model.result_, audit):
        result.verify()
        assert "<b>" not in result._repr_html_() and "&lt;b&gt;" in result._repr_html_()
        assert result.plot()._repr_png_()
    assert model.result_.export(tmp_path / "m.pt2").is_file()
    with pytest.raises(GibbscertError, match="no annealed path"):
        _ = model.result_.path
    audit.certificate["statements"][0]["value"] /= 2
    with pytest.raises(GibbscertError, match="NOT verified"):
        audit.verify()


@pytest.mark.filterwarnings("ignore:`predict` uses another")
@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_load_opens_the_mean_field_posterior_whose_error_was_certified(finished, number):
    folder = finished if number == 4 else ROOT / f"tests/artifacts/format_{number}"
    network, data = gibbscert.load(folder, method="mfvi"), hdf5.read(folder / "data.h5", "data")
    x, y = torch.tensor(data["train/x"]), data["train/y"]
    torch.manual_seed(0)
    ours = np.array([(network(x).argmax(1).numpy() != y).mean() for _ in range(200)])
    theirs = hdf5.read(folder / "mfvi/evaluation.h5", "evaluation")["train/zero_one"]
    assert abs(ours.mean() - theirs.mean()) < 4.5 * ours.std() * (1 / 200 + 1 / len(theirs)) ** 0.5
    one = network.draw()
    assert one(x).equal(one(x)) and not one(x).equal(network.draw()(x))
