import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.utils.estimator_checks import check_fit2d_1sample, parametrize_with_checks

from gibbscert import CertifiedClassifier, CertifiedRegressor, GibbscertError
from gibbscert.config.resolve import merged
from tests.support import TINY, patients

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
LINEAR = merged(TINY, {"model": {"hidden": []}, "holdout": {"steps": 40}})


def quick(**options):
    return CertifiedClassifier(
        **{"deliver": "holdout", "device": "cpu", "settings": LINEAR, **options}
    )


@parametrize_with_checks([quick()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("deliver", ["annealed", "best"])
def test_a_frame_with_text_gaps_and_groups(deliver):
    x = patients()
    y, groups = x.pop("outcome"), x.pop("patient")
    fitted = pickle.loads(pickle.dumps(quick(deliver=deliver).fit(x, y, groups)))
    assert fitted.certificate_["n"] + fitted.certificate_["data"]["held_out"] == 80
    assert fitted.certificate_["data"]["classes"] == list(fitted.classes_) == ["ill", "well"]
    assert 1 - fitted.score(x, y) < fitted.bound_ < 0.6
    probabilities = fitted.predict_proba(x[x.columns[::-1]])
    assert (fitted.classes_[probabilities.argmax(1)] == fitted.predict(x)).all()
    with pytest.raises(GibbscertError, match="lacks the columns 'ward'"):
        fitted.predict(x.drop(columns="ward"))


def test_an_array_with_groups_and_a_column_of_codes():
    x = np.random.default_rng(0).standard_normal((200, 2))
    x[:, 1] = np.arange(200) % 3
    settings = {**LINEAR, "data": {"categorical": ["1"]}}
    fitted = quick(settings=settings).fit(x, x[:, 0] > 0, groups=np.arange(200) // 2)
    assert fitted.certificate_["n"] == 80
    assert fitted.score(x, x[:, 0] > 0) > 0.8


def test_frames_of_polars_and_arrow_and_two_levels_of_names_fit_as_a_plain_one_does():
    x = patients().drop(columns="patient")
    y = x.pop("outcome")
    expected = quick(independent=True).fit(x, y).predict_proba(x)
    nested = x.set_axis(pd.MultiIndex.from_product([["visit"], x.columns]), axis=1)
    for other in (pl.from_pandas(x), pa.Table.from_pandas(x), nested):
        fitted = quick(independent=True).fit(other, y)
        assert np.array_equal(fitted.predict_proba(other), expected)


def test_a_regressor_refuses_one_row_as_scikit_learn_expects():
    check_fit2d_1sample("CertifiedRegressor", CertifiedRegressor())
    with pytest.raises(ValueError, match="1 sample"):
        CertifiedRegressor().fit([[1.0, 2.0]], [3.0])


def test_by_takes_columns_or_values_as_audit_does():
    x = patients().drop(columns="patient").assign(sex=np.resize(["F", "M", "M"], 240))
    y = x.pop("outcome")
    expected = quick(by="sex", independent=True).fit(x, y).statements_
    assert {each.get("subgroup") for each in expected} == {None, "F", "M"}
    for by in (x.columns[-1:], x.columns[-1:].to_numpy(), x.sex, {"sex": list(x.sex)}):
        assert quick(by=by, independent=True).fit(x, y).statements_ == expected
    with pytest.raises(GibbscertError, match="one value for each row"):
        quick(by=x.sex[:9]).fit(x, y)
