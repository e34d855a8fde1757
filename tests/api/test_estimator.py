import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from gibbscert import CertifiedClassifier, GibbscertError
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
