"""The page that gets signed: its opening, its numbers and its charts."""

import re
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gibbscert
from gibbscert.report import numbers
from gibbscert.report.charts import Axis

Y = np.arange(1200) % 2
ANSWERS = Y ^ (np.arange(1200) < 60)  # all 60 errors are in the north
SITE = np.where(np.arange(1200) < 300, "far north", "south")


def body(**options):
    page = gibbscert.audit(lambda _: ANSWERS, np.arange(1200), Y, **options).report()
    return page.partition("<body>")[2]


def read_back(text):
    digits, _, power = text.removesuffix("%").partition(" × 10")
    power = power.translate(str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")) or "0"
    number = Decimal(digits.replace(",", "").replace("−", "-")).scaleb(int(power))
    return number / 100 if text.endswith("%") else number


def test_numbers_are_written_as_people_write_them():
    assert numbers.significant(1234567.8) == "1,235,000"
    assert numbers.significant(-1e-05) == "−0.00001"
    assert numbers.significant(2.0**-64, 2) == "5.4 × 10⁻²⁰"
    assert numbers.in_percent(-0.008881, 2, ROUND_CEILING) == "−0.88%"
    assert numbers.in_percent(3e-6, 2, ROUND_CEILING) == "0.0003%"
    assert numbers.in_percent(-1e-12, 2, ROUND_CEILING) == "0.000000%"
    assert [numbers.observed_share(1 / 3, n) for n in (30, 300, 30_000)] == [
        "33%",
        "33.3%",
        "33.33%",
    ]


@given(st.floats(-1, 1), st.floats(allow_nan=False, allow_infinity=False))
def test_a_bound_is_rounded_to_its_safe_side(share, number):
    for value, written, digits in (
        (share, numbers.in_percent, 1),
        (number, numbers.significant, 4),
    ):
        low, high = (written(value, digits, way) for way in (ROUND_FLOOR, ROUND_CEILING))
        assert read_back(low) <= Decimal(repr(value)) <= read_back(high)
        assert not re.search("[eE-]", low + high)


@given(st.lists(st.integers(-(10**6), 10**6), min_size=1), st.integers(-9, 9))
def test_an_axis_covers_its_values_with_a_few_ticks(whole, power):
    values = [each * 10.0**power for each in whole]
    axis = Axis.covering(values, numbers.in_full)
    assert all(0 <= axis.place(each) <= 100 for each in values) and 2 <= len(axis.ticks) <= 7


def test_it_opens_with_the_verdict_the_name_the_digest_and_the_date():
    page = body(name="<i>loans</i> 2.3", require="error<=0.1")
    order = ["&lt;i&gt;loans", "Passed: every requirement", "Digest", "Date", "What is certified"]
    assert sorted(order, key=page.index) == order and "<i>" not in page
    assert re.search(r"5\.0%.*60 of 1,200.*at most.*6\.17%", page, re.DOTALL)  # 6.1617, rounded up


def test_nothing_has_passed_without_a_requirement_and_no_name_is_guessed():
    page = body()
    assert "passed" not in page.lower() and "No name was given" in page
    assert page.index("the true error of the model is at most 6.17%") < page.index("Digest")


def test_a_subgroup_is_drawn_where_its_figures_say():
    page = body(by={"site": SITE}, require="subgroup_error<=0.1")
    assert re.findall(r'y="17" text-anchor="middle">(.*?)<', page) == ["0%", "10%", "20%", "30%"]
    north, south = re.findall(r'<tr[^>]*><td class="label">.*?</tr>', page, re.DOTALL)

    def drawn(row, pattern):
        return 0.3 * float(re.findall(pattern, row)[0])

    assert drawn(north, r'cx="([\d.]+)') == pytest.approx(20, abs=0.01)
    assert drawn(north, r'"mark" x1="([\d.]+)') == pytest.approx(10, abs=0.01)
    for row in (north, south):
        bound = float(re.findall(r"at most ([\d.]+)%", row)[0])
        assert drawn(row, r'"end" x1="([\d.]+)') == pytest.approx(bound, abs=0.02)
    assert "✗" in north and "✗" not in south
    assert '<span class="name">&#39;far north&#39;</span>' in page


def test_a_comparison_is_one_interval_drawn_beside_zero():
    page = body(against=Y ^ (np.arange(1200) < 160), measure=["difference"])
    assert len(re.findall(r'<div class="measure">[^<]*minus', page)) == 1
    [row] = re.findall(r'<tr><td class="label">.*?</tr>', page, re.DOTALL)
    low, high, zero = map(float, re.findall(r'"(?:end|zero)" x1="([\d.]+)', row))
    assert low < float(re.findall(r'cx="([\d.]+)', row)[0]) < high < zero
    assert re.search(r"−8\.3%.*−1\d\.\d\d% and −\d\.\d\d%", row, re.DOTALL)


def test_each_class_has_its_own_chart_of_the_subgroups():
    page = body(by={"site": SITE}, measure=["macro_f1"]).partition("<h2>By ")[2]
    charts = page.split('<h3 class="measure">')[1:]
    assert [each.count('<td class="label">') for each in charts] == [2, 2, 2]
