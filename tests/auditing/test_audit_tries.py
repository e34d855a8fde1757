"""An audit's folder remembers the tries on the same rows, and invents none for new rows."""

import numpy as np
import pandas as pd
import pytest

import gibbscert
from gibbscert.base.files import read_json
from gibbscert.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def rows(seed, error=0.1, count=600):
    generator = np.random.default_rng(seed)
    y, ids = generator.random(count) < 0.1, [f"S{k:04}" for k in range(count)]
    wrong = generator.random(count) < error
    return pd.DataFrame({"sample": ids, "label": y, "prediction": y ^ wrong})


@pytest.fixture
def audit(tmp_path, monkeypatch):
    """The exit status of a requirement that is easily met, and the number of tries."""
    monkeypatch.chdir(tmp_path)

    def run(table, *flags):
        table.to_csv("t.csv", index=False)
        status = main(["audit", "t.csv", "--out", "out", "--require", "error<=0.5", *flags])
        return status, len(read_json(tmp_path / "out/certificate.json").get("tries", []))

    return run


def test_another_level_is_another_try_and_another_requirement_is_not(audit, capsys):
    assert audit(rows(0)) == audit(rows(0)[::-1], "--require", "class_error<=0.9") == (0, 0)
    assert audit(rows(0), "--delta", "0.1", "--candidates", "5") == (1, 2)
    assert "had this been the only run" in capsys.readouterr().out
    assert main(["verify", "out"]) == 0


def test_tries_that_the_first_declared_are_rigorous(audit):
    found = [audit(rows(0, error), "--candidates", "2") for error in (0.1, 0.15, 0.2)]
    assert found == [(0, 0), (0, 2), (1, 3)]


def test_another_model_is_known_by_the_rows_ids_in_any_order(audit):
    audit(rows(0))
    assert audit(rows(0, 0.05).sample(frac=1, random_state=0)) == (1, 2)


def test_new_rows_that_reuse_the_ids_are_no_try(audit):
    assert [audit(rows(seed, 0.02 + seed / 100)) for seed in range(4)] == [(0, 0)] * 4


def test_python_counts_the_models_that_it_tried(tmp_path):
    x, new = np.random.default_rng(0).normal(size=(2, 200, 1))

    def passed(cut, x):
        asked = {"require": "error<=0.5", "out": tmp_path}
        return gibbscert.audit(lambda rows: rows[:, 0] > cut, x, x[:, 0] > 0, **asked).passed

    assert [passed(0.2, x), passed(0.1, x[::-1]), passed(0.1, new)] == [True, False, True]


@pytest.mark.parametrize("text", ['{"format": 4}', '{"format": 4, "tries": [{"try": 1}]}'])
def test_a_record_without_its_tries_is_named_and_nothing_is_replaced(audit, tmp_path, capsys, text):
    audit(rows(0))
    (tmp_path / "out/tries.json").write_text(text)
    assert audit(rows(0), "--delta", "0.1") == (2, 0)
    assert "should list the earlier runs" in capsys.readouterr().err
