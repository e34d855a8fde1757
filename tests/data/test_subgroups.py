"""A subgroup is a value as the user wrote it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gibbscert.api.given_subgroups import subgroups_given
from gibbscert.cli.main import main
from gibbscert.config.schema import DataKeys
from gibbscert.config.task import Task
from gibbscert.data.subgroups import subgroup_warnings, subgroups_among
from gibbscert.methods.shared.own_files import load_own
from tests.support import ROOT


@pytest.mark.parametrize(
    ("values", "names", "of_row"),
    [
        (["1.10", "1.1", "01", "1", "1e0"], ["01", "1", "1e0", "1.1", "1.10"], [4, 3, 0, 1, 2]),
        (["aa", "AA", "Aa", "aa"], ["AA", "Aa", "aa"], [2, 0, 1, 2]),
        (["10", "9.0", 9, "b", ""], ["9.0", "10", "(empty)", "b"], [1, 0, 0, 3, 2]),
        (["Yes", "YES", "no", ""], ["(empty)", "no", "Yes"], [2, 2, 1, 0]),
        (["(empty)", ""], ["((empty))", "(empty)"], [1, 0]),
    ],
)
def test_only_what_would_be_one_class_is_one_subgroup(values, names, of_row):
    for found in (
        subgroups_among("v", values),
        subgroups_given({"v": values}, None, len(values))["v"],
    ):
        assert (found.names, found.of_row.tolist()) == (names, of_row)


@given(st.lists(st.text("aA01.e+", min_size=1, max_size=4), min_size=1, max_size=30))
def test_each_row_keeps_its_own_spelling_but_for_a_floats_zero(values):
    names, of_row = subgroups_among("v", values)
    assert len(set(names)) == len(names)
    for value, place in zip(values, of_row, strict=True):
        assert names[place] in (value, f"{value}.0", value.removesuffix(".0"))


@pytest.mark.parametrize(("good", "bad"), [("1.1", "1.10"), ("AA", "aa")])
def test_a_bad_subgroup_does_not_hide_within_a_good_one(tmp_path, capsys, good, bad):
    rows = [f"{k / 7},{k % 2},{k % 2},{good}\n" for k in range(400)]
    rows += [f"{-k / 7},{k % 2},{1 - k % 2},{bad}\n" for k in range(1, 11)]
    (file := tmp_path / "t.csv").write_text("x,label,prediction,kind\n" + "".join(rows))
    assert main(["audit", str(file), "--by", "kind", "--require", "subgroup_error<=0.15"]) == 1
    printed = "".join(capsys.readouterr())
    assert f"is '{bad}' is at most 100" in printed and "count as different subgroups" in printed
    certified = load_own(DataKeys(train=str(file), label="label"), 0, Task(by=["kind"]))
    assert certified.subgroups["kind"].names == [good, bad]
    assert any("count as different subgroups" in each for each in certified.warnings)


@pytest.mark.parametrize("other", ["North", "north.", "ｎｏｒｔｈ"])
def test_values_that_look_alike_are_named(other):
    [warning] = subgroup_warnings({"site": subgroups_among("site", ["north", other, "south"])})
    assert repr(other) in warning and "south" not in warning


def test_an_audit_of_format_4_that_merged_two_spellings_still_verifies():
    folder = ROOT / "tests/artifacts/format_4_subgroups"
    assert main(["verify", str(folder), "--table", str(folder / "t.csv")]) == 0
