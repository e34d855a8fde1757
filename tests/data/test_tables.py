import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gibbscert.base import memory
from gibbscert.base.errors import GibbscertError
from gibbscert.data.readers import idx
from gibbscert.data.readers.numbers import number
from gibbscert.nn.delivery.new_rows import encode
from tests.data.readers.test_download import FILES

HEADER = ["größe", "weight", "colour", "outcome"]
ROWS = [
    [
        f"{k * 0.37 - 3:.2f}",
        "" if k % 7 == 3 else str(k * k % 31),
        ["red", "a, b", "grün"][k % 3],
        label,
    ]
    for k, label in enumerate(["béni"] * 30 + ["NA"] * 30)
]


def text(rows=ROWS, header=HEADER, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n", **dialect}).writerows([header, *rows])
    return buffer.getvalue()


def with_cell(column, value, rows=ROWS):
    return [
        [*row[:column], value, *row[column + 1 :]] if k == 4 else row for k, row in enumerate(rows)
    ]


def assert_same(a, b):
    np.testing.assert_array_equal(a.x, b.x)
    np.testing.assert_array_equal(a.y, b.y)
    assert (a.classes, a.preprocessing) == (b.classes, b.preprocessing)


VARIANTS = {
    "decimal commas": text(delimiter=";").replace(".", ","),
    "label in capitals": text(header=[*HEADER[:3], "OUTCOME"]),
    "tabs": text(delimiter="\t"),
    "quoted": text(quoting=csv.QUOTE_ALL),
    "BOM and CRLF": "\ufeff" + text(lineterminator="\r\n"),
    "old Mac": text(lineterminator="\r"),
    "Windows-1252": text().encode("cp1252"),
    "UTF-16": text(delimiter="\t").encode("utf-16"),
    "title": "Export of 2024, by outcome\n\n" + text(),
    "padded title": "Export,,,\noutcome,,,\n,,,\n" + text(),
    "sep line": "sep=;\n" + text(delimiter=";"),
    "blank rows": text().replace("\n", "\n\n,,,\n", 5),
    "spaces": text([[f" {c} " for c in row] for row in ROWS], [f" {h}\u00a0" for h in HEADER]),
    "trailing delimiter": text().replace("\n", ",\n"),
    "NA": text().replace(",,", ",NA,"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(load, variant):
    assert_same(load(VARIANTS[variant]), load(text()))


def test_parquet_reads_as_the_clean_csv(load):
    frame = pd.read_csv(io.StringIO(text()), keep_default_na=False, na_values=[""])
    assert_same(load(frame.to_parquet(), "t.parquet"), load(text()))


def test_preprocessing_sees_only_the_slice_which_is_random_and_left_out(load):
    rows = load(text())
    certified = {f"{value:.2f}" for value in rows.x[:, 0]}
    assert len(certified) == len(rows.y) == 60 - rows.held_out == 48
    assert {row[3] for row in ROWS if row[0] not in certified} == {"béni", "NA"}
    changed = [["999", "", "blue", row[3]] if row[0] in certified else row for row in ROWS]
    assert load(text(changed)).preprocessing == rows.preprocessing
    assert "12 random preprocessing rows, which are left out of n" in rows.notes[0]
    assert set(load(text(), train_size=20).y) == {0, 1}


def test_numeric_labels_keep_their_names_and_order(load):
    rows = [[*row[:3], ["10", "-1", "7", "7.0"][k % 4]] for k, row in enumerate(ROWS)]
    assert load(text(rows)).classes == ["-1", "7", "10"]


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (text(ROWS[:30]), {}, "only one class"),
        (text(ROWS[26:35]), {}, "too few rows.*at least 8"),
        (text(), {"label": "größe"}, "continuous"),
        (text(), {"label": "Outcom"}, "Did you mean 'outcome'"),
        (text(), {"label": None}, "--label"),
        (text(), {"drop": ["color"]}, "Did you mean 'colour'"),
        (text(with_cell(0, "-inf")), {}, "line 6, column 'größe'.*infinite"),
        (text(with_cell(0, "1e999")), {}, "infinite"),
        (text(with_cell(1, "12 kg")), {}, "line 6, column 'weight': '12 kg'"),
        (text(with_cell(3, "")), {}, "line 6.*not a class"),
        (text([*ROWS, ["Total", "3"]]), {}, "line 62.*2 cells"),
        (text([*ROWS, HEADER, *ROWS]), {}, "line 62.*header"),
        (text(with_cell(2, "@")).replace("@", '"open'), {}, "line 6"),
        (text([[f"1,{k:03}", *row[1:]] for k, row in enumerate(ROWS)]), {}, "thousands.*decimal"),
        (text(header=["a", "a", "b", "outcome"]), {}, "two columns named 'a'"),
        (text([]), {}, "no rows"),
        ('outcome\ttext\na\t"oh\nb\tno\na\tyes"\n', {}, "line 2.*quoted cell"),
        ("", {}, "empty"),
        (b"PK\x03\x04", {}, "Save the sheet as CSV"),
        (b"junk", {"name": "t.parquet"}, "t.parquet"),
        (b"junk", {"name": "t.npz"}, "t.npz"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_bad_input_names_the_cause(load, content, settings, message):
    with pytest.raises(GibbscertError, match=message):
        load(content, **settings)


def test_a_file_too_large_for_memory(load, monkeypatch):
    monkeypatch.setattr(memory, "machine_memory", lambda: 1000)
    with pytest.raises(GibbscertError, match="GB of memory"):
        load(text())


def test_duplicates_are_warned_of_and_kept_and_ids_left_out(load):
    assert "'NA' counts as a class" in load(text()).warnings[0]

    numbered = text([[k, *row] for k, row in enumerate(ROWS + ROWS[:3])], ["nr", *HEADER])
    rows = load(numbered)
    assert "look like IDs and were left out: 'nr'" in " ".join(rows.notes)
    assert any("3 of 63 rows are duplicates" in warning for warning in rows.warnings)
    assert (len(rows.y) + rows.held_out, rows.dropped) == (63, ["nr"])
    assert load(numbered, keep=["nr"]).columns[0]["name"] == "nr"


def test_arrays_and_idx_folders(load, tmp_path):
    x = np.random.default_rng(0).standard_normal((40, 3))
    np.savez(tmp_path / "t.npz", x=x, y=np.array(["b", "a"] * 20))
    assert load(None, "t.npz").classes == ["a", "b"]
    x[7, 1] = np.inf
    np.savez(tmp_path / "t.npz", x=x, y=np.arange(40) % 2)
    with pytest.raises(GibbscertError, match=r"x\[7, 1\] is infinite"):
        load(None, "t.npz")
    (tmp_path / "images").mkdir()
    for name in idx.TRAIN + idx.TEST:
        (tmp_path / "images" / name).write_bytes(FILES[name])
    images = load(None, "images")
    assert images.x.shape == images.test[0].shape == (20, 28, 28)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_numbers_survive_either_mark(value):
    assert number(repr(value), ".") == number(repr(value).replace(".", ","), ",") == value
    grouped = f"{value:,.3f}"
    assert (
        number(grouped, ".")
        == number(grouped.translate({44: 46, 46: 44}), ",")
        == float(f"{value:.3f}")
    )


def test_codes_that_are_equal_as_numbers_stay_apart(load):
    rows = [[*row[:3], ["1.1", "1.10", "01", "1"][k % 4]] for k, row in enumerate(ROWS)]
    assert load(text(rows)).classes == ["01", "1", "1.1", "1.10"]


def test_a_row_that_spells_the_label_is_not_the_header(load):
    rows = load("n,Spam\n" + "1,ham\n" * 30 + "2,spam\n" * 30, label="spam")
    assert len(rows.y) + rows.held_out == 60


def test_new_rows_are_read_with_the_training_files_decimal_mark(load, tmp_path):
    rows = load("n\toutcome\n" + "1.100\ta\n2,5\tb\n" * 10)
    (tmp_path / "new.csv").write_text("n\n1.150\n")
    meta = {"columns": rows.columns, "label": rows.label, "dropped": []}
    meta["preprocessing"] = rows.preprocessing
    assert encode(tmp_path / "new.csv", meta)[0].tolist() == [[1150]]
    assert encode(pd.DataFrame({"n": [1.125]}), meta)[0].tolist() == [[1.125]]


@pytest.mark.parametrize(
    "values",
    [
        ["1. Yes", "2. No"],
        ["1 low", "2 mid", "3 high", "9"],
        ["4 cyl", "6 cyl", "8 cyl"],
        [f"{k:02} {chr(65 + k)}X" for k in range(26)],
    ],
)
def test_numbered_categories_are_categories(load, values):
    rows = [[row[0], values[k % len(values)], *row[2:]] for k, row in enumerate(ROWS)]
    assert "These columns are categorical: 'weight', 'colour'." in " ".join(load(text(rows)).notes)


@pytest.mark.parametrize("form", ["{} kg", "{}%", "${}"])
def test_measurements_with_a_unit_are_not_taken_for_categories(load, form):
    rows = [[row[0], form.format(k), *row[2:]] for k, row in enumerate(ROWS)]
    with pytest.raises(GibbscertError, match=r"line 2, column 'weight'.*not a plain number"):
        load(text(rows))


def test_an_input_takes_the_decimal_mark_of_a_dropped_column(load):
    rows = [[f"{k},5", f"1.{k:03}", row[3]] for k, row in enumerate(ROWS)]
    assert load(text(rows, ["a", "b", "outcome"], delimiter="\t"), drop=["a"]).x.min() >= 1000
