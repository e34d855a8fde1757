"""Audits, their monitor and the bounds need none of the libraries that certify a network."""

import subprocess
import sys

import pytest

from tests.support import ROOT
from tests.test_layers import DEPTH, imports

HEAVY = {"torch", "snakemake", "arviz", "arviz_base", "arviz_stats"}

SCRIPT = """
import sys

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression

import gibbscert
from gibbscert import bounds
from gibbscert.cli.main import main

x = np.random.default_rng(0).normal(size=(600, 3))
y, frame = (x.sum(1) > 0).astype(int), pd.DataFrame(x, columns=[*"abc"])
model = LogisticRegression().fit(frame[:200], y[:200])
table = frame.assign(label=y, prediction=model.predict(frame))
table[200:400].to_csv("t.csv", index=False)
table[400:].to_csv("new.csv", index=False)

gibbscert.audit(lambda rows: rows[:, 0] > 0, x, y, groups=np.arange(600) // 2).verify()
gibbscert.audit(model, frame, y, positive=1, sensitivity=0.8, by={"s": x[:, 1] > 0}).report()
gibbscert.audit(LinearRegression().fit(x[:, :2], x.sum(1)), x[:, :2], x.sum(1), tolerance=1)
print(gibbscert.audit(model, frame[200:400], y[200:400], out="python"))
assert main(["audit", "t.csv", "--out", "command"]) == 0
for folder in ("python", "command"):
    assert main(["verify", folder]) == main(["monitor", folder, "new.csv"]) == 0
assert main(["size", "--expect", "0", "--require", "error<=0.05"]) == 0
assert gibbscert.monitor("python", {"label": [0], "prediction": [1]}).counted == 1
assert all(getattr(bounds, name) for name in bounds.__all__)
print(*sys.modules)
"""


def heavy_among(modules):
    return HEAVY.intersection(name.partition(".")[0] for name in modules)


def test_no_module_from_auditing_down_imports_them():
    files = ROOT.glob("gibbscert/*/**/*.py")
    low = [f for f in files if DEPTH[f.relative_to(ROOT).parts[1]] >= DEPTH["auditing"]]
    assert ROOT / "gibbscert/data/readers/tensors.py" in low
    assert not [file for file in low if heavy_among(imports(file.read_text()))]
    assert heavy_among(imports("def f():\n from torch.utils import data")) == {"torch"}


@pytest.mark.slow
def test_auditing_verifying_and_monitoring_load_none_of_them(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    command = [sys.executable, "-c", SCRIPT]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    loaded = done.stdout.splitlines()[-1].split()
    assert "gibbscert.auditing.monitoring.watch" in loaded and not heavy_among(loaded)
