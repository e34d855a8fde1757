"""The README and the tutorials run as typed, and print what they show.

The steps that take minutes get a dry run, and small settings or a recorded result: see
long_steps.py. After a change of wording, `python -m tests.docs.remake` pastes the new output.
"""

import re

import pytest

from tests.docs.long_steps import ShortShell, as_clone
from tests.docs.pages import PAGES, Output, agrees, assert_real, follow, refreshed

SMALL_SWEEP = {"experiments": {"linear": {"anneal": {"steps": 6, "pilot_steps": 6}}}}
PRINTED = "Model: a\nthe error is at most 9.95%\nAssumed: much\nPassed.\n"


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_a_page_runs_and_prints_what_it_shows(page, finished, tmp_path):
    text = PAGES[page].read_text("utf-8")
    shell = ShortShell(finished, SMALL_SWEEP, demo_is_small=True)
    outputs = follow(text, as_clone(tmp_path), shell)
    assert outputs
    assert_real(outputs)


@pytest.mark.parametrize("page", PAGES)
def test_the_links_and_pictures_of_a_page_exist(page):
    targets = re.findall(r"\]\(([^)#]+)[^)]*\)", PAGES[page].read_text("utf-8"))
    assert targets
    assert [each for each in targets if not (PAGES[page].parent / each).is_file()] == []


@pytest.mark.parametrize(
    ("pasted", "exactly", "in_shape"),
    [
        (PRINTED, True, True),
        ("…\nthe error is at most 9.95%\n…\nPassed.\n", True, True),
        ("…\nthe error is at most 10.2%\n…\n", False, True),
        ("…\nthe error is at least 9.95%\n…\n", False, False),
        ("the error is at most 9.95%\n…\n", False, False),
        ("…\nPassed.\n…\nAssumed: much\n…\n", False, False),
    ],
)
def test_pasted_output_that_is_not_the_real_one_is_caught(pasted, exactly, in_shape):
    assert agrees(Output(pasted, PRINTED, figures_vary=False, start=0)) == exactly
    assert agrees(Output(pasted, PRINTED, figures_vary=True, start=0)) == in_shape


def test_refreshed_output_keeps_its_gaps():
    stale = Output("…\nthe error is below 8%\n…\nPassed!\n", PRINTED, figures_vary=False, start=0)
    assert refreshed(stale) == "…\nthe error is at most 9.95%\n…\nPassed.\n"
