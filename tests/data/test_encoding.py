import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import skew

from gibbscert.data import encoding, levels
from gibbscert.nn.features.preprocessing import Preprocessing
from tests.support import patients


def inputs(held_out, values):
    step = encoding.table_step([{"name": "a"}], np.array(held_out, float)[:, None], scale=True)
    return Preprocessing([1], [step])(torch.tensor(values, dtype=torch.float64)[:, None])[
        :, 0
    ].numpy()


def test_a_skewed_column_is_bent_and_a_symmetric_one_is_not():
    normal = np.random.default_rng(0).standard_normal(500)
    assert skew(inputs(np.exp(normal), np.exp(normal))) < skew(np.exp(normal)) / 2
    assert inputs(normal, normal) == pytest.approx(
        (normal - normal.mean()) / normal.std(), abs=1e-6
    )


NUMBERS = st.floats(-1e150, 1e150, allow_subnormal=False)


@given(st.lists(NUMBERS, min_size=2, max_size=20), st.lists(NUMBERS, min_size=2, max_size=9))
def test_scaling_keeps_the_order_and_stays_finite(held_out, values):
    scaled = inputs(held_out, [*sorted(values), np.nan])
    assert (np.diff(scaled[:-1]) >= 0).all()
    assert np.abs(scaled).max() <= encoding.CLIP
    assert scaled[-1] == 0


def test_missed_categories_are_kept_apart_by_their_meaning_alone():
    column = {"name": "a", "levels": ["x"], "by_meaning": True, "buckets": levels.BUCKETS}
    many, _ = levels.codes([f"new {k}" for k in range(99)], column, typed=False)
    assert set(many) == set(range(1, 1 + levels.BUCKETS))
    for spellings in (["TRUE", "true", True], ["0100", "100.0", 100, 1e2]):
        assert len(set(levels.codes(spellings, column, typed=True)[0])) == 1


def test_a_missed_category_that_pandas_loses_is_coded_as_its_frame_is():
    column = {"name": "a", "levels": ["x"], "by_meaning": True, "buckets": levels.BUCKETS}
    assert np.isnan(levels.codes(["None", "NA", ""], column, typed=False)[0]).all()


def test_certified_rows_decide_neither_bends_nor_vocabularies(load):
    frame = patients()
    before = load(frame.to_csv(index=False), drop=["patient"], independent=True)
    assert "bend" in before.preprocessing[0]["columns"][0]
    certified = frame["dose"].isin(before.x[:, 0])
    assert certified.sum() == len(before.y)
    frame.loc[certified, ["dose", "ward"]] = [1.0, "elsewhere"]
    assert (
        load(frame.to_csv(index=False), drop=["patient"], independent=True).preprocessing
        == before.preprocessing
    )
