"""Files, frames and arrays of new rows are encoded as the certified rows were."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gibbscert.data.new_rows import encode
from gibbscert.errors import GibbscertError
from gibbscert.stages.data import as_artifact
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
