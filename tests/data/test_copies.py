import numpy as np
import pandas as pd
import pytest

from gibbscert.base.errors import GibbscertError
from gibbscert.data.dependence import COPIES
from tests.support import messages, own_rows, patients


@pytest.mark.parametrize(
    ("frame", "keys"),
    [
        (patients(60).rename(columns={"patient": "ref"}), {"label": "outcome", "drop": ["ref"]}),
        (messages(60), {"label": "type", "text": "text"}),
    ],
)
def test_copies_go_before_any_split_and_only_when_asked(tmp_path, frame, keys):
    again = frame.iloc[::2].assign(**dict.fromkeys(keys.get("drop", ()), "another"))
    frame.to_csv(tmp_path / "clean.csv", index=False)
    pd.concat([frame, again]).to_csv(tmp_path / "twice.csv", index=False)
    clean = own_rows(tmp_path / "clean.csv", **keys)
    kept = own_rows(tmp_path / "twice.csv", **keys, independent=True)
    dropped = own_rows(tmp_path / "twice.csv", **keys, unique=True)
    np.testing.assert_array_equal(dropped.x, clean.x)
    assert dropped.preprocessing == clean.preprocessing
    assert COPIES in dropped.assumptions
    assert not any("duplicates" in warning for warning in dropped.warnings)
    assert len(kept.y) + kept.held_out == 90
    assert COPIES not in kept.assumptions
    with pytest.raises(GibbscertError, match="--unique"):
        own_rows(tmp_path / "twice.csv", **keys)


def test_numbers_count_by_value_and_another_label_is_another_row(tmp_path):
    rows = [f"{k},{'ab'[k % 2]}" for k in range(20)]
    (tmp_path / "t.csv").write_text("\n".join(["x,y", *rows, "2.0,a", "-0,a", "2,b"]))
    rows = own_rows(tmp_path / "t.csv", label="y", unique=True)
    assert len(rows.y) + rows.held_out == 21
    x = np.arange(23, dtype=np.uint8).clip(0, 20).reshape(-1, 1, 1)
    np.savez(tmp_path / "a.npz", x=x, y=np.arange(23) % 2)
    assert len(own_rows(tmp_path / "a.npz", unique=True).y) == 22


def test_copies_that_an_id_tells_apart_are_copies(tmp_path):
    twice = pd.concat([patients(60)] * 2).drop(columns="patient").assign(id=range(120))
    twice.to_csv(tmp_path / "t.csv", index=False)
    rows = own_rows(tmp_path / "t.csv", label="outcome", unique=True)
    assert len(rows.y) + rows.held_out == 60
