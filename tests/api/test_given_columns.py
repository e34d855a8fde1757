"""pandas arguments whose indexes hold the same labels in another order."""

import numpy as np
import pandas as pd
import pytest
from torch import nn

import gibbscert
from gibbscert.api.given_columns import require_same_order
from gibbscert.base.errors import GibbscertError

X = pd.DataFrame({"x": np.linspace(-1, 1, 200)})
Y = (X.x > 0).astype(int)
BACKWARDS = Y[::-1]


def refused(name, first):
    ways_out = rf"{name}\.loc\[{first}\.index\].*{name}\.to_numpy\(\)"
    return pytest.raises(GibbscertError, match=ways_out)


@pytest.mark.parametrize("name", ["y", "score", "value", "against", "low", "high", "by", "groups"])
def test_an_audit_stops(name):
    with refused(name, "x"):
        gibbscert.audit(lambda x: x.x > 0, X, **{"y": Y, name: BACKWARDS})


def test_both_ways_out_pair_the_rows_as_they_say():
    def disagreement(against):
        result = gibbscert.audit(lambda x: x.x > 0, X, Y, against=against, measure="difference")
        return -np.mean(result.interval("difference"))

    assert disagreement(BACKWARDS.loc[X.index]) == pytest.approx(0)
    assert disagreement(BACKWARDS.to_numpy()) > 0.9
    assert disagreement(Y.set_axis(Y.index + 100)) == pytest.approx(0)


def test_any_two_arguments_are_compared():
    with refused("against", "y"):
        gibbscert.audit(lambda x: x.x > 0, X.set_axis(X.index + 500), Y, against=BACKWARDS)
    with refused(r"by\['site'\]", "y"):
        gibbscert.audit(lambda x: x > 0, X.x.to_numpy(), Y, by={"site": BACKWARDS})


def test_indexes_of_any_kind_are_compared():
    indexes = [
        pd.Index([1, 1, 2]),
        pd.Index(["a", "b", None]),
        pd.date_range("2024-01-01", periods=3),
        pd.MultiIndex.from_tuples([(1, "a"), (1, "b"), (2, "a")]),
    ]
    columns = {str(k): pd.Series(range(3), index) for k, index in enumerate(indexes)}
    require_same_order(columns | {"nullable": pd.Series(0, pd.Index([1, 1, 2], dtype="Int64"))})
    for column in columns.values():
        with refused("b", "a"):
            require_same_order({"a": column, "b": column[::-1]})


@pytest.mark.parametrize("name", ["y", "against", "by", "groups"])
def test_certify_stops(name):
    with refused(name, "x"):
        gibbscert.certify(nn.Linear(1, 2), X, **{"y": Y, name: BACKWARDS})


def test_certify_stops_at_its_test_rows():
    with refused(r"test\[1\]", r"test\[0\]"):
        gibbscert.certify(nn.Linear(1, 2), X, Y, test=(X, BACKWARDS))


def test_a_monitor_stops_and_counts_nothing(tmp_path):
    gibbscert.audit(lambda x: (x.x > 0) * 1, X, Y, out=tmp_path)
    with refused("y", "rows"):
        gibbscert.monitor(tmp_path, Y.to_frame("prediction"), BACKWARDS)
    with refused(r"rows\['label'\]", r"rows\['prediction'\]"):
        gibbscert.monitor(tmp_path, {"prediction": Y, "label": BACKWARDS})
    assert not (tmp_path / "monitor").exists()


@pytest.mark.parametrize("kind", ["CertifiedClassifier", "CertifiedRegressor"])
def test_an_estimator_stops(kind):
    estimator = getattr(gibbscert, kind)
    for name in ("by", "against"):
        with refused(name, "X"):
            estimator(**{name: BACKWARDS}).fit(X, Y)
    with refused("groups", "X"):
        estimator().fit(X, Y, BACKWARDS)
    with refused("sample_weight", "X"):
        estimator().score(X, Y, BACKWARDS)


def test_an_estimators_labels_go_by_position():
    quick = {"holdout": {"hidden": [[]], "steps": 300, "penalty": 0.1}}
    model = gibbscert.CertifiedClassifier("10%", deliver="holdout", settings=quick)
    model.fit(X, BACKWARDS)
    assert model.score(X, BACKWARDS) > 0.8 > 0.2 > model.score(X, Y)
    assert model.result_.delta == 0.1
