"""New pickles name public classes alone, carry a format, and give the object back whole."""

import copy
import pickle
import pickletools
from pathlib import Path

import joblib
import numpy as np
import pytest
import torch
from sklearn.base import clone
from torch import nn

import gibbscert
from gibbscert import CertifiedClassifier, CertifiedRegressor, GibbscertError
from gibbscert.base import moved

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
X = np.random.default_rng(0).standard_normal((120, 3)).astype(np.float32)
Y = (X[:, 0] > 0).astype(int)
RELEASED = Path(__file__).parents[1] / "artifacts" / "format_4_pickles"
QUICK = {"model": {"hidden": [2], "periodic": {}}, "holdout": {"steps": 20, "penalty": [1]}}


def own_names(thing):
    """Return what its pickle imports from gibbscert. Protocol 2 spells each such name out."""
    opcodes = pickletools.genops(pickle.dumps(thing, 2))
    names = {name.replace(" ", ".") for opcode, name, _ in opcodes if opcode.name == "GLOBAL"}
    return {name.removeprefix("gibbscert.") for name in names if name.startswith("gibbscert")}


@pytest.fixture(scope="module")
def made():
    module = nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 2))
    module[0].requires_grad_(False)
    short = {"anneal": {"steps": 4, "pilot_steps": 4, "checkpoints": 2}, "prior": {"variance": 1}}
    classifier = CertifiedClassifier(positive=1, sensitivity=0.5, settings=QUICK)
    rows = {"by": {"site": np.arange(120) // 2 % 2}, "groups": np.arange(120) // 2}
    return {
        "classifier": classifier.fit(X, Y),
        "regressor": CertifiedRegressor(coverage=0.5, settings=QUICK).fit(X, X[:, 0]),
        "module": gibbscert.certify(module, X, Y, pretrained=True, **short),
        "audit": gibbscert.audit(lambda x: (x[:, 0] > 0.2) * 1, X, Y, **rows),
    }


def through_joblib(thing, folder):
    joblib.dump(thing, folder / "thing.joblib")
    return joblib.load(folder / "thing.joblib", mmap_mode="r")


@pytest.mark.parametrize("name", ["classifier", "regressor", "module", "audit"])
def test_it_names_public_classes_alone_and_comes_back_whole(made, name, tmp_path):
    first = made[name]
    assert own_names(first) == {type(first).__name__, "Certification"} <= set(gibbscert.__all__)
    result = getattr(first, "result_", first)
    copies = pickle.loads(pickle.dumps(first)), copy.deepcopy(first)
    for second in (*copies, through_joblib(first, tmp_path)):
        again = getattr(second, "result_", second)
        assert (again.certificate, str(again)) == (result.certificate, str(result))
        if name != "audit":
            assert torch.equal(again.network(X), result.network(X))
        if second is not again:
            assert second.network_ is again.network
            assert np.array_equal(second.predict(X), first.predict(X))
    again.verify()


def test_a_network_keeps_its_type_and_its_inner_classes_are_seen(made):
    fitted = copy.deepcopy(made["classifier"])
    fitted.network_.double()
    assert copy.deepcopy(fitted).network_(X).dtype == torch.float64
    assert "nn.delivery.network.CertifiedNetwork" in own_names(fitted.network_)


def test_a_clone_has_the_arguments_and_no_result(made):
    unfitted = pickle.loads(pickle.dumps(clone(made["classifier"])))
    assert unfitted.get_params() == made["classifier"].get_params()
    assert not hasattr(unfitted, "result_")


@pytest.mark.parametrize("name", ["periodic", "gibbs", "mfvi"])
def test_a_network_alone_names_only_classes_that_the_table_follows(name):
    stored = pickle.loads((RELEASED / f"{name}.pickle").read_bytes())
    first = stored["object"]
    first = first if isinstance(first, nn.Module) else getattr(first, "result_", first).network
    assert set() < own_names(first) <= moved.MOVED.keys()
    second = pickle.loads(pickle.dumps(first))
    torch.manual_seed(0)
    torch.testing.assert_close(second(torch.tensor(stored["rows"])), torch.tensor(stored["logits"]))


@pytest.mark.parametrize("name", ["classifier", "audit", "module"])
def test_a_newer_format_is_refused(made, name, monkeypatch):
    thing = clone(made[name]) if name == "classifier" else made[name]
    thing = thing.network if name == "module" else thing
    with monkeypatch.context() as patch:
        patch.setattr(moved, "PICKLE_FORMAT", 99)
        newer = pickle.dumps(thing)
    with pytest.raises(GibbscertError, match=r"format 99.*Upgrade gibbscert"):
        pickle.loads(newer)


@pytest.mark.parametrize("name", ["classifier", "own_module", "audit"])
def test_a_released_pickle_is_written_again_in_the_new_format(name):
    first = pickle.loads((RELEASED / f"{name}.pickle").read_bytes())
    first = first["object"] if isinstance(first, dict) else first
    assert own_names(first) <= set(gibbscert.__all__)
    second = pickle.loads(pickle.dumps(first))
    before, after = (str(getattr(each, "result_", each)) for each in (first, second))
    assert after == before and "error<=" in after
