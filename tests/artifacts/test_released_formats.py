"""format_1/ is a tiny run on a synthetic table. Never remake it: every release must open it."""

from pathlib import Path

import pandas as pd

import gibbscert
from gibbscert.artifacts import hdf5
from gibbscert.artifacts.files import read_json
from gibbscert.report.page import render
from gibbscert.verify import verify

FOLDER = Path(__file__).with_name("format_1")


def test_format_1_loads_and_verifies():
    network = gibbscert.load(FOLDER)
    assert network(network.encode(pd.DataFrame({"colour": ["r"], "size": [2.5]}))).shape == (1, 2)
    assert verify(FOLDER) == []


def test_its_other_artifacts_open():
    assert gibbscert.open_chains(FOLDER / "chains/beta_1.0.h5").posterior["ece"].shape == (2, 8)
    for kind in ("posterior", "evaluation"):
        assert hdf5.read(FOLDER / "mfvi" / f"{kind}.h5", kind).meta["kl"] >= 0
    results = (
        {"table": read_json(FOLDER / f"{name}.json")} for name in ("certificate", "diagnostics")
    )
    assert "true error" in render(*results, {})
