from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from gibbscert.base.errors import GibbscertError
from gibbscert.data.groups import group_warnings, groups_of
from gibbscert.data.readers.frames import from_frame
from tests.support import patients


def test_n_and_the_slice_go_by_group_and_the_column_is_no_input(load):
    frame = patients().assign(age=np.arange(240) % 80)  # which names each row's group
    dataset = load(frame.to_csv(index=False), group="Patient")
    assert [column["name"] for column in dataset.columns] == ["dose", "age", "ward"]
    certified, others = dataset.x[:, 1], dataset.companions
    assert len(set(certified)) == len(certified) == 80 - dataset.held_out
    assert len(others.y) == 2 * len(certified)
    assert (others.x[:, 1] == certified[others.of]).all()
    held = np.setdiff1d(np.arange(80), certified)
    assert dataset.preprocessing[0]["columns"][1]["centre"] == pytest.approx(held.mean())
    assert not any("group" in warning for warning in dataset.warnings)


def test_the_counted_row_is_uniform_and_spellings_are_one_group():
    cells = from_frame(patients(6).assign(patient=["A", "a", "01", "1.0", "a ", "b"]), "t")
    drawn = [groups_of(cells, "patient", seed) for seed in range(600)]
    assert drawn[0].of_row.tolist() == [0, 0, 1, 1, 0, 2]
    counts = Counter(each.counted[0] for each in drawn)
    assert sorted(counts) == [0, 1, 4]
    assert chisquare(list(counts.values())).pvalue > 1e-3


@pytest.mark.parametrize(
    ("group", "frame", "message"),
    [
        ("outcome", patients(), "both the label and the group"),
        ("patiant", patients(), "Did you mean 'patient'"),
        ("age", patients(), "line 2, column 'age': the empty cell names no group"),
        ("patient", patients(groups=9), "too few groups: 9"),
    ],
    ids=["label", "misspelt", "empty", "few"],
)
def test_a_group_that_cannot_work_is_named(load, group, frame, message):
    with pytest.raises(GibbscertError, match=message):
        load(frame.to_csv(index=False), group=group)


def test_a_column_that_looks_like_a_group_is_a_warning_even_if_it_is_dropped(load):
    frame = patients().rename(columns={"patient": "shop_id"})
    warning = load(frame.to_csv(index=False), drop=["shop_id"]).warnings[-1]
    assert "'shop_id' looks like a group" in warning
    repeating, runs = np.arange(240) % 30, [f"s{k // 4}" for k in range(240)]
    suspects = dict.fromkeys(["storeId", "product_id"], repeating) | {"source": runs}
    innocent = {
        "paid": repeating,
        "users": repeating,
        "row_id": range(240),
        "year": sorted(repeating),
    }
    cells = from_frame(patients().assign(**suspects, **innocent), "t")
    assert [w.split("'")[1] for w in group_warnings(cells, ["patient"])] == list(suspects)
