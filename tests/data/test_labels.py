"""A label is what the user wrote, in every format."""

import re
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gibbscert.base.errors import GibbscertError
from gibbscert.cli.main import main
from gibbscert.data import labels
from gibbscert.data.readers.cells import Reading
from gibbscert.data.readers.files import read_rows
from gibbscert.nn.delivery.new_rows import encode
from gibbscert.nn.features.preprocessing import Preprocessing

X = np.random.default_rng(0).standard_normal(60).round(4)


def table(*spellings):
    return pd.DataFrame({"x": X, "outcome": np.resize(np.array(spellings, object), 60)})


@pytest.mark.parametrize(
    "pair", [("5", "5,000"), ("5.000", "5.0"), ("250.0", "250.00"), ("CO", "Co"), ("spam", "Spam")]
)
def test_spellings_that_may_be_two_classes_stop_the_run_unless_they_are_listed(load, pair):
    content = table(*pair, "other").to_csv(index=False)
    with pytest.raises(GibbscertError, match="one class or two") as refusal:
        load(content)
    assert all(repr(each) in str(refusal.value) for each in pair)
    assert len(set(load(content, classes=[*pair, "other"]).y)) == 3


@pytest.mark.parametrize(
    ("spellings", "count"),
    [
        (("7", "7.0", "7,0", "8"), 2),
        (("Yes", "YES", "no"), 2),
        (("a", "A"), 2),
        (("No", "NO", "Co"), 0),
    ],
)
def test_spellings_are_one_class_only_where_nothing_else_could_be_meant(load, spellings, count):
    if count:
        assert len(load(table(*spellings).to_csv(index=False)).classes) == count
    else:
        with pytest.raises(GibbscertError, match="one class or two"):
            load(table(*spellings).to_csv(index=False))


@given(st.lists(st.text("aAbB015.,", min_size=1, max_size=5), min_size=2, max_size=6, unique=True))
def test_labels_that_share_a_class_are_one_whole_number(spellings):
    try:
        names = labels.classes_of(spellings * 5, None, "y").names
    except GibbscertError:
        return
    numbers = labels.class_numbers(spellings, names, "y")
    for spelling, k in zip(spellings, numbers, strict=True):
        if spelling != names[k]:
            assert len({re.sub(r"[.,]0+$", "", each) for each in (spelling, names[k])}) == 1
            assert not re.fullmatch(r"[15]\d{0,2}[.,]000", spelling)


def test_parquet_keeps_partitions_and_long_decimals_apart(load, tmp_path):
    table("01", "1", "007").assign(year=np.resize([9, 10], 60)).to_parquet(
        tmp_path / "parts", partition_cols=["outcome", "year"]
    )
    rows = load(None, "parts")
    assert set(rows.classes) == {"01", "1", "007"}
    assert "levels" not in rows.columns[1]
    long = table(*(Decimal(10**19 + k) for k in range(2)))
    assert len(load(long.to_parquet(), "t.parquet").classes) == 2


def test_parquet_parts_of_two_types_are_not_cast_into_one(load, tmp_path):
    (tmp_path / "parts").mkdir()
    table(1, 2).astype({"outcome": int}).to_parquet(tmp_path / "parts/a.parquet")
    table("01", "2").to_parquet(tmp_path / "parts/b.parquet")
    with pytest.raises(GibbscertError, match="two types"):
        load(None, "parts")


def workbook(path, rows, *changes):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            for pattern, replacement in changes:
                content = re.sub(pattern, replacement, content)
            archive.writestr(name, content)
    return str(path)


@pytest.mark.parametrize(
    "error", ["#VALUE!", "#DIV/0!", "#NAME?", "#WERT!", "#N/D", "#N/A", "Err:502"]
)
def test_an_error_cell_is_no_label_and_no_right_prediction(tmp_path, capsys, error):
    rows = [("label", "prediction"), *[("yes", "yes"), ("no", "no")] * 10]
    assert main(["audit", workbook(tmp_path / "a.xlsx", [*rows, (error, error)])]) == 2
    assert error in capsys.readouterr().err
    assert main(["audit", workbook(tmp_path / "a.xlsx", [*rows, ("no", error)])]) == 0
    assert "errs on 1 of 21" in capsys.readouterr().out


def test_an_error_cell_is_no_category(load):
    frame = table("a", "b").assign(colour=np.resize(["red", "#WOW!", "#REF!"], 60))
    with pytest.raises(GibbscertError, match=r"line 4.*'#REF!' is a spreadsheet's error"):
        load(frame.to_csv(index=False))


def test_a_formulas_zero_counts_only_if_it_was_computed(tmp_path, capsys):
    rows = [("label", "prediction"), *[(1, 1), (0, "=1-1")] * 10]
    zero = rb"</f><v ?(/>|></v>)", b"</f><v>0</v>"
    assert main(["audit", workbook(tmp_path / "a.xlsx", rows, zero)]) == 2
    assert "formula" in capsys.readouterr().err
    computed = workbook(tmp_path / "a.xlsx", rows, zero, (b'fullCalcOnLoad="1"', b""))
    assert main(["audit", computed]) == 0


def test_merged_cells_and_escapes_are_read_as_a_spreadsheet_shows_them(tmp_path):
    rows = [("Title", None), ("site", "v"), ("a_x000D_b", 1), (None, 2), (None, 3), ("c", 4)]
    merges = (
        b'</sheetData><mergeCells><mergeCell ref="A1:B1"/><mergeCell ref="A3:A4"/></mergeCells>'
    )
    workbook(tmp_path / "a.xlsx", rows, (b"</sheetData>", merges))
    cells = read_rows(tmp_path / "a.xlsx", Reading(expected=["v"]))
    assert cells.texts("site") == ["a\rb", "a\rb", "", "c"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ((b"</row>", b""), "Save it again"),
        (
            (
                b"schemas.openxmlformats.org/spreadsheetml/2006",
                b"purl.oclc.org/ooxml/spreadsheetml",
            ),
            "Strict",
        ),
        (
            (b"</sheetData>", b'<row r="9000"><c r="XFD9000"><v>1</v></c></row></sheetData>'),
            "row 9000",
        ),
    ],
)
def test_a_workbook_that_cannot_be_read_is_refused_by_its_cause(tmp_path, change, cause):
    workbook(tmp_path / "a.xlsx", [("a", "b"), (1, 2)], change)
    with pytest.raises(GibbscertError, match=cause):
        read_rows(tmp_path / "a.xlsx", Reading())


def test_two_stray_quotes_swallow_no_rows_of_a_single_column(tmp_path):
    (tmp_path / "t.csv").write_text('word\n"best\nbad\ngood\na 5" screen\ngood\n')
    with pytest.raises(GibbscertError, match=r"line 2.*quoted cell"):
        read_rows(tmp_path / "t.csv", Reading(expected=["word"]))
    (tmp_path / "t.csv").write_text('word\n"two\n""lines""" \ngood\n')
    assert (
        read_rows(tmp_path / "t.csv", Reading(expected=["word"])).texts("word")[0] == 'two\n"lines"'
    )


def test_a_tensor_of_codes_means_what_the_files_codes_mean(load):
    frame = table("a", "b").assign(ward=np.resize([40, 7, 1], 60))
    rows = load(frame.to_csv(index=False), categorical=["ward"])
    new = pd.DataFrame({"x": 0.0, "ward": [40, 7, 1, 0, np.nan]})
    meta = {"columns": rows.columns, "label": "outcome", "dropped": []}
    encoded = encode(new, {**meta, "preprocessing": rows.preprocessing}).x
    np.testing.assert_array_equal(encoded, new.to_numpy())
    inputs = Preprocessing([2], rows.preprocessing)(torch.tensor(encoded))[:, 1:]
    assert inputs[:3].sum(0).tolist() == [1, 1, 1] and not inputs[3:].any()


def test_rare_codes_go_by_their_remainder(load):
    rows = load(table("a", "b").assign(x=np.arange(60) * 11).to_csv(index=False), categorical=["x"])
    inputs = Preprocessing([1], rows.preprocessing)(torch.tensor([[11.0], [-3], [np.nan]]))
    assert inputs.nonzero().tolist() == [[0, 3], [1, 5]]


def test_two_words_for_one_truth_value_draw_a_warning():
    [warning] = labels.classes_of(["TRUE", "yes", "no"], None, "y").warnings
    assert "'TRUE', 'yes'" in warning.replace(" and", ",")
    assert not labels.classes_of(["yes", "no"], None, "y").warnings
