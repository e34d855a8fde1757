"""The how-to pages on validating a model run as typed, and print what they show."""

import re

import pytest

from tests.docs.pages import (
    HOW_TO,
    HOW_TO_PAGES,
    assert_real,
    example_data,
    follow,
    in_this_process,
)
from tests.support import how_to


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """Return the folder of the example data, and the variables of the script that makes it."""
    folder = tmp_path_factory.mktemp("example")
    return folder, example_data(folder)


@pytest.mark.parametrize("page", HOW_TO_PAGES)
def test_a_page_runs_and_prints_what_it_shows(page, example):
    folder, names = example
    text = HOW_TO_PAGES[page].read_text("utf-8")
    assert "```bash" in text
    assert_real(follow(text, folder, in_this_process, names))


def test_the_index_links_to_every_page():
    pages = {path.name for path in HOW_TO.glob("*.md")}
    assert set(re.findall(r"\]\((.*?)\)", how_to("index"))) == pages - {"index.md"}
