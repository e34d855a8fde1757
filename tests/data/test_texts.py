import pytest

from gibbscert.data.texts import as_texts
from tests.support import messages, own_rows


def test_a_long_document_is_cut(tmp_path):
    frame = messages(20)
    frame.loc[3, "text"] = "ü" * 200_000
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert as_texts(own_rows(tmp_path / "t.csv", label="type", text="text").x)[3] == "ü" * 1024


def test_free_text_draws_a_warning(tmp_path):
    messages(60).to_csv(tmp_path / "t.csv", index=False)
    [warning] = own_rows(tmp_path / "t.csv", label="type").warnings
    assert "--text" in warning


@pytest.mark.parametrize("odd", ["ham.", "ｈａｍ"])
def test_a_label_that_looks_like_another_draws_a_warning(tmp_path, odd):
    frame = messages(20)
    frame.loc[0, "type"] = odd
    frame.assign(text=frame.text.str.replace(" ", "\xa0")).to_csv(tmp_path / "t.csv", index=False)
    rows = own_rows(tmp_path / "t.csv", label="type", text="text")
    assert as_texts(rows.x) == list(frame.text)
    [warning] = rows.warnings
    assert repr(odd) in warning
