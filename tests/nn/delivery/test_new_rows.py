"""Files, frames and arrays of new rows are encoded as the certified rows were."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gibbscert.base.errors import GibbscertError
from gibbscert.methods.shared.data import as_artifact
from gibbscert.nn.delivery.new_rows import encode
from tests.data.test_tables import text


@pytest.fixture
def encoder(load, tmp_path):
    def fitted(content, **options):
        meta = as_artifact(load(content, **options)).meta

        def encoded(rows):
            if isinstance(rows, str):
                (tmp_path / "new.csv").write_text(rows)
                rows = tmp_path / "new.csv"
            return encode(rows, meta)

        return encoded

    return fitted


def table(header, *columns):
    rows = [[*(column[k % len(column)] for column in columns), k % 2] for k in range(400)]
    return text(rows, [*header, "outcome"])


def test_a_files_own_cells_outrank_the_stored_decimal_mark(encoder):
    encoded = encoder(table(["rooms", "price"], [1, 2, 3], [1000, 1037]))
    assert encoded("rooms;price\n2,5;1,250\n").x.tolist() == [[2.5, 1.25]]


def test_one_column_gives_one_row_for_each_row(encoder):
    encoded = encoder(table(["a"], [0.5, 1.5, 4]))
    for empty in ('""', ""):
        np.testing.assert_array_equal(
            encoded(f"a\n1.5\n{empty}\n2.5\n").x[:, 0], [1.5, np.nan, 2.5]
        )
    assert encoded("a\n1,5\n2,5\n").x.tolist() == [[1.5], [2.5]]


def test_a_row_of_empty_cells_keeps_its_place(encoder):
    assert len(encoder(table("ab", [1, 2], [3, 4, 5]))("a,b\n1,3\n,\n2,4\n").x) == 3


COLUMNS = [
    ["TRUE", "FALSE"],
    ["00", "01", "07"],
    ["None", "Mild", "Severe"],
    ["1", "2", "", "3"],
    ["1.50", "2.25", "1e3"],
    ["2023-01-14", "2023-02-01"],
    ["a", "", "é"],
]


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(COLUMNS), min_size=1, max_size=3), st.booleans())
def test_pandas_frame_of_a_file_is_encoded_as_the_file(encoder, columns, as_codes):
    names = [f"c{k}" for k in range(len(columns))]
    content = table(names, *columns)
    encoded = encoder(content, categorical=names if as_codes else [])
    np.testing.assert_array_equal(encoded(pd.read_csv(io.StringIO(content))).x, encoded(content).x)


def test_new_rows_without_a_header_go_by_position(encoder):
    encoded = encoder(
        "".join(f"{k % 2},{k / 4},{k % 5}\n" for k in range(60)), header=False, label=1
    )
    for new in ("0,1.5,3\n1,2.5,4\n", "1.5,3\n2.5,4\n"):
        assert encoded(new).x.tolist() == [[1.5, 3], [2.5, 4]]
    with pytest.raises(GibbscertError, match="4 columns without names"):
        encoded("1,2,3,4\n")


def test_a_column_on_another_scale_draws_a_warning(encoder):
    encoded = encoder(table(["metres"], [1.5, 1.7, 1.9]))
    assert not encoded("metres\n" + "1.6\n" * 6).warnings
    assert "'metres'" in encoded("metres\n" + "160\n" * 6).warnings[0]


def test_a_mark_that_the_training_file_never_showed_settles_nothing(encoder):
    with pytest.raises(GibbscertError, match="decimal mark or a thousands mark"):
        encoder(table("ab", [1, 2], [3, 4, 5]))("a;b\n1,250;3\n")


def test_text_in_a_frame_is_read_with_the_certified_mark(encoder):
    encoded = encoder(table("a", ["3.855", "1.200"]), decimal=",")
    assert encoded(pd.DataFrame({"a": ["3.855"]})).x.tolist() == [[3855]]


def test_a_trailing_delimiter_shifts_no_column(encoder):
    content = "".join(f"{k % 2},{k / 4},{k % 5},\n" for k in range(60))
    encoded = encoder(content, header=False, label=1)
    assert encoded("0,1.5,3,\n").x.tolist() == [[1.5, 3]]
    with pytest.raises(GibbscertError, match="last delimiter"):
        encoded("1.5,3,\n")


def test_a_duration_is_one_level_however_it_is_spelt(encoder):
    hours = ["4:00:00", "28:30:00"]
    encoded = encoder(text([[hours[k % 2], k, k % 2] for k in range(200)], ["a", "b", "outcome"]))
    shifts = pd.to_timedelta([4, 28.5, -0.5], unit="h")
    frame = pd.DataFrame({"a": shifts, "b": 1})
    expected = encoded("a,b\n4:00:00,1\n28:30:00,1\n-0:30:00,1\n").x
    assert sorted(expected[:2, 0]) == [0, 1]
    as_python = frame.assign(a=[str(shift) for shift in shifts.to_pytimedelta()])
    for rows in (frame, frame.to_csv(index=False), as_python):
        assert np.array_equal(encoded(rows).x, expected)


@pytest.mark.parametrize(
    ("last", "refused"),
    [("Total,55,5\n,,", True), (",55,110", True), ("Total,4,5", False), ("red,55,5", False)],
)
def test_a_row_of_totals_gets_no_prediction(encoder, last, refused):
    rows = [["red" if k % 3 else "blue", k % 7, k % 11, k % 2] for k in range(200)]
    encoded = encoder(text(rows, ["c", "a", "b", "outcome"]), independent=True)
    new = "c,a,b\n" + "".join(f"red,{k},{2 * k}\n" for k in range(1, 11)) + last
    if refused:
        with pytest.raises(GibbscertError, match=r"line 12.*totals"):
            encoded(new)
    else:
        assert len(encoded(new).x) == 11


def test_runs_of_blank_lines_are_rows_in_a_single_column_alone(encoder):
    rows = [[k / 7, k % 5, k % 2] for k in range(100)]
    single = encoder(text([row[::2] for row in rows], ["a", "outcome"]))
    assert np.isnan(single("a\n1\n\n\n\n2\n\n\n").x[:, 0]).tolist() == [0, 1, 1, 1, 0]
    double, gap = encoder(text(rows, ["a", "b", "outcome"])), "\n" * 50_000
    assert double(f"{gap}a,b\n1,2{gap}3,4{gap}").x.tolist() == [[1, 2], [3, 4]]
