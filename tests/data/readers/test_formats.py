"""Workbooks, ARFF, Parquet, files without a header, and arrays as they are published."""

import datetime
import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from gibbscert.base.errors import GibbscertError
from gibbscert.data.readers import idx
from tests.data.readers.test_download import FILES
from tests.data.test_tables import HEADER, ROWS, assert_same, text

FRAME = pd.read_csv(io.StringIO(text()), keep_default_na=False, na_values=[""])
NUMBERS = "".join(f"{k / 8},{k * k % 31},{k % 2}\n" for k in range(60))


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


TYPED = [HEADER, *([float(a), float(b) if b else None, c, d] for a, b, c, d in ROWS)]


def test_a_workbook_reads_as_the_csv(load):
    content = workbook(about=[["Made up"]], rows=[["Export"], [], *TYPED, []])
    for settings in ({}, {"sheet": "ROWS"}, {"sheet": 2}, {"decimal": ","}):
        assert_same(load(content, "t.xlsx", **settings), load(text()))


@pytest.mark.parametrize(
    ("sheets", "settings", "message"),
    [
        ({"a": TYPED, "b": TYPED}, {}, "'a', 'b'.*--sheet"),
        ({"rows": TYPED}, {"sheet": "row"}, "Did you mean 'rows'"),
        ({"rows": [*TYPED, ["=A2+1", 1, "red", "NA"]]}, {}, "A62.*formula"),
    ],
)
def test_an_ambiguous_workbook_names_the_cause(load, sheets, settings, message):
    with pytest.raises(GibbscertError, match=message):
        load(workbook(**sheets), "t.xlsx", **settings)


APPEARANCES = {
    "an empty fill": ("styles", b"</fills>", b"<fill/></fills>"),
    "an unknown font family": ("styles", b'<family val="2"', b'<family val="34"'),
    "a style without a name": ("styles", b'name="Normal"', b""),
    "no named styles": ("styles", b"cellStyleXfs", b"unknown"),
    "an unknown view": ("sheet1", b"<sheetView ", b'<sheetView synchVertical="1" '),
    "a margin in words": ("sheet1", b'left="0.75"', b'left="none"'),
    "a window": ("workbook.xml", b"<workbookView ", b'<workbookView WindowWidth="1" '),
    "a date of creation": ("core", b"</dcterms:created>", b" or so</dcterms:created>"),
}


@pytest.mark.parametrize("case", APPEARANCES)
def test_a_workbooks_appearance_plays_no_part_and_its_dates_stay_dates(load, case):
    (part, old, new), changed = APPEARANCES[case], io.BytesIO()
    days = ["day", *(datetime.date(2024, 1, 1 + k % 2) for k in range(60))]
    clean = workbook(rows=[[day, *row] for day, row in zip(days, TYPED, strict=True)])
    with zipfile.ZipFile(io.BytesIO(clean)) as archive, zipfile.ZipFile(changed, "w") as copy:
        parts = {name: archive.read(name) for name in archive.namelist()}
        assert any(part in name and old in content for name, content in parts.items())
        for name, content in parts.items():
            copy.writestr(name, content.replace(old, new) if part in name else content)
    rows = load(changed.getvalue(), "t.xlsx")
    assert_same(rows, load(clean, "t.xlsx"))
    assert sorted(rows.columns[0]["levels"]) == ["2024-01-01", "2024-01-02"]


def test_arff_reads_as_the_csv(load):
    head = (
        "% made up\n@RELATION t\n@attribute größe real\n@attribute weight NUMERIC\n"
        "@attribute colour {red,'a, b',grün}\n@attribute outcome {béni,NA}\n\n@data\n"
    )
    body = "".join(f"{a},{b or '?'},'{c}',{d}\n" for a, b, c, d in ROWS)
    assert_same(load(gzip.compress((head + body).encode()), "t.arff.gz"), load(text()))
    with pytest.raises(GibbscertError, match=r"row 61.*blue"):
        load(head + body + "1,2,blue,NA\n", "t.arff")


def test_a_partitioned_parquet_folder_reads_as_its_rows(load, tmp_path):
    frame = FRAME.replace({"outcome": {"NA": "malin"}})
    frame.to_parquet(tmp_path / "parts", partition_cols=["outcome"])
    (tmp_path / "parts" / "_SUCCESS").touch()
    assert_same(load(None, "parts"), load(frame.to_parquet(), "t.parquet"))


def test_typed_numbers_ignore_the_decimal_option(load):
    assert_same(load(FRAME.to_parquet(), "t.parquet", decimal=","), load(text()))


def test_a_named_index_is_named_or_used(load):
    notes = load(FRAME.set_index("colour").to_parquet(), "t.parquet").notes
    assert any("index 'colour'" in note for note in notes)
    assert_same(load(FRAME.set_index("outcome").to_parquet(), "t.parquet"), load(text()))


def test_a_file_without_a_header_loses_no_row(load):
    for label in ("0", "1", None):
        with pytest.raises(GibbscertError, match=r"no header.*--no-header"):
            load(NUMBERS, label=label)
    named = load("column 1,column 2,outcome\n" + NUMBERS)
    for label in ("3", "last"):
        assert_same(load(NUMBERS, header=False, label=label), named)


def test_r_row_names_are_left_out(load):
    rows = "".join(f"{k + 1},{row}\n" for k, row in enumerate(NUMBERS.split()))
    assert_same(load("a,b,outcome\n" + rows), load("a,b,outcome\n" + NUMBERS))


def test_listed_classes_keep_their_order_and_may_be_absent(load):
    rows = load(text(), classes=["NA", "unseen", "béni"])
    assert (rows.classes, set(rows.y)) == (["NA", "unseen", "béni"], {0, 2})
    assert "the classes" in load(text()).assumptions[0]
    assert "the classes" not in rows.assumptions[0]
    with pytest.raises(GibbscertError, match="class 'NA', which is not one of"):
        load(text(), classes=["béni", "malin"])


def test_truth_words_that_differ_in_case_are_one_class(load):
    labels = ["no", "yes", "no", "yes", "No", "YES"] * 10
    rows = load("a,outcome\n" + "".join(f"{k / 7},{label}\n" for k, label in enumerate(labels)))
    assert rows.classes == ["no", "yes"]


def test_a_row_of_totals_is_no_class(load):
    with pytest.raises(GibbscertError, match=r"line 62.*totals"):
        load("a,b,outcome\n" + NUMBERS + "221.25,868,Total\n")


def test_quoted_lines_and_dotted_dates_are_categories(load):
    rows = [[f"0{k % 3 + 1}.02.2023", "Hi, you\nbye" if k % 2 else "ok", k % 2] for k in range(60)]
    columns = load(text(rows, ["day", "note", "outcome"])).columns
    assert [len(column["levels"]) for column in columns] == [3, 2]


def test_an_id_does_not_hide_duplicates(load):
    rows = load(text([[k, *ROWS[k % 50]] for k in range(60)], ["id", *HEADER]))
    assert "10 of 60 rows are duplicates of another row" in rows.warnings[-1]


IMAGES = np.random.default_rng(0).integers(256, size=(30, 5, 5), dtype=np.uint8)
LABELS = np.arange(30) % 2


@pytest.mark.parametrize(
    "names",
    [
        "x_train y_train x_test y_test",
        "train_images train_labels test_images test_labels",
        "X_train Y_train X_test Y_test",
    ],
)
def test_published_array_names_give_training_and_test_rows(load, tmp_path, names):
    arrays = IMAGES[:20], LABELS[:20, None], IMAGES[20:], LABELS[20:, None]
    np.savez(tmp_path / "t.npz", **dict(zip(names.split(), arrays, strict=True)))
    rows = load(None, "t.npz", label=None)
    np.testing.assert_array_equal(np.concatenate([rows.x, rows.test[0]]), IMAGES)


def test_published_file_names_give_training_and_test_rows(load, tmp_path):
    (tmp_path / "set").mkdir()
    for name in idx.TRAIN + idx.TEST:
        (tmp_path / "set" / f"emnist-digits-{name.replace('t10k', 'test')}").write_bytes(
            FILES[name]
        )
    assert len(load(None, "set").test[1]) == 20


def test_the_label_option_names_an_array_in_any_byte_order(load, tmp_path):
    x = IMAGES.reshape(30, -1).astype(">f4")
    np.savez(tmp_path / "t.npz", x=x, y=LABELS, target=np.arange(30, dtype=">i4") % 3)
    rows = load(None, "t.npz", label="target")
    assert rows.classes == ["0", "1", "2"]
    assert rows.x.dtype == np.float32
    np.savez(tmp_path / "t.npz", x=x, y=np.array([b"b\xe9ni", b"malin"])[LABELS])
    with pytest.raises(GibbscertError, match="not UTF-8"):
        load(None, "t.npz")


@pytest.mark.parametrize(
    ("written", "given"), [("utf-16-be", "utf-16"), ("mac-roman", "macintosh")]
)
def test_a_named_encoding_is_pythons(load, written, given):
    mark = "\ufeff" if given == "utf-16" else ""
    assert_same(load((mark + text()).encode(written), encoding=given), load(text()))


def test_a_rare_class_with_the_level_average_is_no_row_of_totals(load):
    rows = [[k / 7, ["good", "average"][k % 2], "ab"[k % 3 > 0]] for k in range(60)]
    assert "c" in load(text([*rows, [1, "average", "c"]], ["x", "grade", "outcome"])).classes


def test_test_rows_with_withheld_labels_are_left_with_a_note(load, tmp_path):
    np.savez(tmp_path / "t.npz", x=IMAGES, y=LABELS, x_test=IMAGES[:5], y_test=[-1] * 5)
    rows = load(None, "t.npz", label=None)
    assert rows.test is None
    assert any("not scored" in note for note in rows.notes)


def test_the_spelling_of_dates_changes_no_input(load):
    def dated(pattern):
        days = pd.date_range("2023-01-30", periods=5).strftime(pattern)
        return load(text([[days[k % 5], k % 2] for k in range(60)], ["day", "outcome"])).x

    np.testing.assert_array_equal(dated("%d/%m/%Y"), dated("%Y-%m-%d"))


def test_hidden_rows_are_read_and_noted(load):
    book, buffer = openpyxl.load_workbook(io.BytesIO(workbook(one=TYPED))), io.BytesIO()
    book.active.row_dimensions[3].hidden = book.active.row_dimensions[5].hidden = True
    book.save(buffer)
    read = load(buffer.getvalue(), "t.xlsx")
    assert_same(read, load(text()))
    assert any("2 hidden or filtered rows" in note for note in read.notes)
