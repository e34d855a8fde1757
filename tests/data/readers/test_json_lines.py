import gzip

import pytest

from gibbscert.base.errors import GibbscertError
from gibbscert.data.readers.cells import Reading
from gibbscert.data.readers.files import read_rows

ROWS = """{"id": 9007199254740993, "ok": true, "day": "2024-01-02", "judge": {"score": 0.1}}\r

{"id": null, "ok": false, "day": "a\u2028b", "tags": ["é", 1], "judge": {"score": NaN}}
"""


@pytest.mark.parametrize("name", ["t.jsonl", "t.NDJSON", "t.jsonl.gz", "t.json"])
def test_cells_keep_their_types_and_lines(tmp_path, name):
    content = ROWS.encode("utf-8-sig")
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    cells = read_rows(tmp_path / name, Reading())
    assert {name: cells.texts(name) for name in cells.names} == {
        "id": ["9007199254740993", ""],
        "ok": ["True", "False"],
        "day": ["2024-01-02", "a\u2028b"],
        "judge.score": ["0.1", ""],
        "tags": ["", '["é", 1]'],
    }
    assert cells.lines == [1, 3] and cells.text_columns == {"ok", "day", "tags"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"a": 1', "line 2: .*Expecting"),
        ('[{"a": 1}]', "line 2: .*not an object"),
        ('{"a": 1, "a": 2}', "line 2: .*a key twice"),
        ('{"a.b": 1, "a": {"b": 2}}', "line 2: .*a key twice"),
        pytest.param("[" * 100_000, "line 2", id="deep"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    (tmp_path / "t.jsonl").write_text(f'{{"a": 1}}\n{line}\n')
    with pytest.raises(GibbscertError, match=message):
        read_rows(tmp_path / "t.jsonl", Reading())


def test_no_cell_is_changed_to_suit_its_column(tmp_path):
    written = ["18446744073709551617", "0.30000000000000004", "true", "1", '"x"']
    (tmp_path / "t.jsonl").write_text("".join(f'{{"a": {each}}}\n' for each in written))
    assert read_rows(tmp_path / "t.jsonl", Reading()).texts("a") == [*written[:2], "True", "1", "x"]
