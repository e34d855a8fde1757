import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import gibbscert
from gibbscert.base.files import read_json
from gibbscert.cli.main import main
from gibbscert.data.dataset import RowOptions
from gibbscert.data.splits import split
from gibbscert.nn.delivery import export_formats
from tests.support import ROOT, patients, pipeline, table_pipeline

pytestmark = pytest.mark.slow

WITHOUT_GIBBSCERT = """
import sys, numpy, torch
sys.modules["gibbscert"] = None
network, rows = torch.export.load("m.pt2").module(), torch.tensor(numpy.load("rows.npy"))
assert network(rows[:1].float()).shape == (1, 2)
numpy.save("logits.npy", network(rows).numpy())
"""


def encoded_by_the_json(frame, description):
    def code(cell, column):
        if "levels" not in column:
            return cell
        if cell in column["levels"]:
            return column["levels"].index(cell)
        bucket = hashlib.sha256(cell.casefold().encode()).digest()[0] % column["buckets"]
        return len(column["levels"]) + bucket

    cells = [[code(cell, c) for cell in frame[c["name"]]] for c in description["columns"]]
    return np.array(cells, description["input"]["type"]).T


def test_both_files_give_the_networks_logits_without_gibbscert(tabled, tmp_path):
    assert main(["export", str(tabled), str(tmp_path / "m.pt2"), str(tmp_path / "m.onnx")]) == 0
    frame = patients(300)
    rows = encoded_by_the_json(frame, read_json(tmp_path / "m.json"))
    expected = gibbscert.load(tabled)(frame).detach().numpy()
    with pytest.warns(UserWarning, match="outside its vocabulary"):
        gibbscert.load(tabled)(frame.assign(ward="new"))
    for file in ("m.pt2", "m.onnx", "m.json"):
        content = (tmp_path / file).read_bytes()
        assert not any(str(path).encode() in content for path in (ROOT, tabled, sys.prefix))
    np.save(tmp_path / "rows.npy", rows)
    subprocess.run([sys.executable, "-c", WITHOUT_GIBBSCERT], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "logits.npy"), expected, atol=1e-5)
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    np.testing.assert_allclose(session.run(None, {"rows": rows})[0], expected, atol=1e-5)


@pytest.mark.parametrize("folder", [None, ROOT / "tests/artifacts/format_1"], ids=["new", "old"])
def test_an_export_that_ties_is_refused(tabled, tmp_path, monkeypatch, capsys, folder):
    tied = export_formats.Format(lambda *_: b"", lambda _: lambda rows: [np.zeros((len(rows), 2))])
    monkeypatch.setitem(export_formats.FORMATS, ".pt2", tied)
    assert main(["export", str(folder or tabled), str(tmp_path / "m.pt2")]) == 2
    assert "errors or ties in" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_images_go_in_as_their_pixels_and_their_description_stays_theirs(
    finished, tabled, tmp_path, capsys
):
    assert main(["export", str(finished), str(tmp_path / "m.pt2")]) == 0
    images = torch.randint(16, (3, 8, 8), dtype=torch.uint8)
    logits = torch.export.load(tmp_path / "m.pt2").module()(images)
    torch.testing.assert_close(logits, gibbscert.load(finished)(images))
    assert main(["export", str(tabled), str(tmp_path / "m.onnx")]) == 2
    assert "which is another network" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "missing", "message"),
    [
        ("m.pt", "t.csv", "must end in .pt2 or .onnx"),
        ("certificate.pt2", "t.csv", "would overwrite"),
        ("m.pt2", "data.h5", "errors cannot be counted"),
    ],
)
def test_a_refusal_names_its_cause(tabled, tmp_path, capsys, name, missing, message):
    folder = Path(shutil.copytree(tabled, tmp_path / "t"))
    (folder / missing).unlink()
    assert main(["export", str(folder), str(folder / name)]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("ending", ["pt2", "onnx"])
def test_convolutions_export_with_every_pooling(tmp_path, ending):
    first = {"filters": 3, "kernel": 2, "stride": 1, "padding": 1, "pooling": "max"}
    second = {"filters": 3, "kernel": 2, "stride": 1, "pooling": "gaussian", "power": 0.5}
    model = {"hidden": [], "conv": [first, second], "unit_length": True}
    anneal = {"steps": 4, "pilot_steps": 6, "paths": 1}
    pipeline(tmp_path, {"methods": ["annealed"], "model": model, "anneal": anneal}).certificate()
    assert main(["export", str(tmp_path), str(tmp_path / f"m.{ending}")]) == 0


def test_an_export_replaces_only_an_earlier_one(tabled, tmp_path, capsys):
    def export():
        return main(["export", str(tabled), str(tmp_path / "m.pt2")])

    assert export() == export() == 0
    (tmp_path / "m.pt2").write_text("mine")
    assert export() == 2 and (tmp_path / "m.pt2").read_text() == "mine"


def test_it_names_no_subgroup_that_few_rows_have(tmp_path):
    origins = np.resize(["north", "south"], 240).astype(object)
    origins[::10] = [f"isle {k}" for k in range(24)]
    origins[split(240, True, RowOptions(), "").held[:2]] = "isle of two"  # which makes it a level
    asked = {"by": ["origin"], "positive": "ill", "methods": ["holdout"]}
    certificate = table_pipeline(tmp_path, patients().assign(origin=origins), asked).certificate()
    assert any("isle" in s.get("subgroup", "") and s["count"] for s in certificate["statements"])
    assert main(["export", str(tmp_path), str(tmp_path / "m.pt2")]) == 0
    assert b"isle " not in (tmp_path / "m.json").read_bytes() + (tmp_path / "m.pt2").read_bytes()
    [levels] = (
        c["levels"] for c in read_json(tmp_path / "m.json")["columns"] if c["name"] == "origin"
    )
    digest = hashlib.sha256(b"isle of two").hexdigest()
    assert "north" in levels and {"text": digest, "key": digest} in levels
    guarantee = read_json(tmp_path / "m.json")["guarantee"]
    assert (
        "sensitivity (recall) where 'origin' is 'north'" in guarantee
        and "fewer than 20" in guarantee
    )
