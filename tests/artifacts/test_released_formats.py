"""Each format_N/ is a tiny run on a synthetic table. Never remake one: every release opens all."""

import math
import pickle
import pkgutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import gibbscert
from gibbscert.base import hdf5
from gibbscert.base.files import read_json
from gibbscert.base.moved import MOVED
from gibbscert.certificate.assumptions import SENTENCES
from gibbscert.methods.verification.verify import verify
from gibbscert.nn.delivery.export_formats import FORMATS
from gibbscert.report.page import render


@pytest.fixture(params=[1, 2, 3, 4])
def folder(request):
    return Path(__file__).with_name(f"format_{request.param}")


def test_it_loads_and_verifies(folder):
    network = gibbscert.load(folder)
    assert network(network.encode(pd.DataFrame({"colour": ["r"], "size": [2.5]}))).shape == (1, 2)
    assert verify(folder) == []


def test_it_verifies_under_other_words(folder, finished, monkeypatch):
    for name in SENTENCES:
        monkeypatch.setitem(SENTENCES, name, "Reworded.")
    monkeypatch.setattr("gibbscert.sampling.diagnostics.advice", lambda *_: "Reworded.")
    assert verify(folder) == verify(finished) == []


def test_its_other_artifacts_open(folder):
    assert gibbscert.open_chains(folder / "chains/beta_1.0.h5").posterior["ece"].shape == (2, 8)
    for kind in ("posterior", "evaluation"):
        assert hdf5.read(folder / "mfvi" / f"{kind}.h5", kind).meta["kl"] >= 0
    results = (
        {"table": read_json(folder / f"{name}.json")} for name in ("certificate", "diagnostics")
    )
    assert "true error" in render(*results, {})


PICKLES = Path(__file__).with_name("format_4_pickles")


def unpickled(name):
    return pickle.loads((PICKLES / f"{name}.pickle").read_bytes())


def test_pickled_estimators_predict_and_report_as_they_did():
    expected = pd.read_csv(PICKLES / "predictions.csv")
    x, classifier, regressor = expected.iloc[:, :2], unpickled("classifier"), unpickled("regressor")
    assert list(classifier.predict(x)) == list(expected.label)
    np.testing.assert_allclose(classifier.predict_proba(x)[:, 0], expected.probability_ill, 1e-5)
    np.testing.assert_allclose(regressor.predict(x), expected.value, atol=1e-5)
    np.testing.assert_allclose(regressor.predict_interval(x)[:, 0], expected.low, atol=1e-5)
    for fitted, figure in ((classifier, "24.04%"), (regressor, "9.46%")):
        assert fitted.result_.passed
        assert figure in str(fitted.result_) and figure in fitted.result_.report()
    assert "error<=0.45" in str(classifier.result_)


@pytest.mark.parametrize(("old", "new"), MOVED.items())
def test_each_class_that_an_old_pickle_names_is_found(old, new):
    module, _, name = f"gibbscert.{old}".rpartition(".")
    assert pickle.loads(f"c{module}\n{name}\n.".encode()) is pkgutil.resolve_name(new)


@pytest.mark.parametrize("name", ["own_module", "periodic", "mfvi", "gibbs"])
def test_pickled_results_and_networks_give_the_same_logits(name):
    """Each file holds the object, some rows, and the logits that it gave when it was pickled."""
    stored = unpickled(name)
    network = stored["object"]
    if name in ("own_module", "periodic"):
        result = getattr(network, "result_", network)
        assert f"{math.ceil(1e4 * result.value) / 100:.2f}%" in str(result)
        network = result.network
    torch.manual_seed(0)
    logits = network(torch.tensor(stored["rows"]))
    torch.testing.assert_close(logits, torch.tensor(stored["logits"]))


def test_a_pickled_audit_keeps_its_bounds_and_verifies():
    stored = unpickled("audit")
    audit = stored["object"]
    assert (audit.value, audit.bounds) == (stored["value"], stored["bounds"])
    assert "error<=0.6" in str(audit) and audit.per_class["1"].rows
    audit.verify()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "ending"), [("classifier", "pt2"), ("regressor", "onnx")])
def test_a_pickled_estimator_is_exported_without_its_rows(tmp_path, name, ending):
    expected, fitted = pd.read_csv(PICKLES / "predictions.csv"), unpickled(name)
    described = read_json(fitted.result_.export(file := tmp_path / f"m.{ending}"))
    assert "made-up rows" in described["checked_on"]
    run = FORMATS[file.suffix].runner(file.read_bytes())
    first, *_ = run(rows := fitted.network_.encode(expected.iloc[:, :2]).numpy())
    if name == "classifier":
        assert list(fitted.classes_[first.argmax(1)]) == list(expected.label)
    else:
        np.testing.assert_allclose(first, expected.value, atol=1e-5)
    assert run(rows[:0])[0].shape == (0, *first.shape[1:])
