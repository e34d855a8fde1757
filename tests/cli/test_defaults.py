"""What `certify` runs and delivers when it is told little."""

import multiprocessing

import numpy as np
import pandas as pd
import pytest
import torch

import gibbscert
from gibbscert.base.files import read_json
from gibbscert.cli.main import main
from gibbscert.methods.shared import search
from gibbscert.nn.delivery.perceptrons import is_plain, plain_logits
from gibbscert.nn.delivery.stored import certified_network
from gibbscert.report.wording import headline
from tests.support import command, patients

QUICK = ["--steps", "20", "--set", "search.steps=8", "anneal.pilot_steps=10"]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    file = tmp_path_factory.mktemp("defaults") / "t.csv"
    frame = patients(600).drop(columns="patient")
    ring = np.log(frame["dose"]).abs() < 1.3
    frame.assign(outcome=np.where(ring, "ill", "well")).to_csv(file, index=False)
    return file


def certified(table, out, *flags):
    assert main(["certify", str(table), "--label", "outcome", "--out", str(out), *flags]) == 0
    return read_json(out / "certificate.json")


@pytest.mark.slow
def test_the_smaller_is_delivered_and_a_second_run_computes_only_what_changed(table, tmp_path):
    certificate = certified(table, tmp_path, *QUICK)
    entry = headline(certificate)
    assert (entry["method"], entry["delta_split"]["bound"]) == ("holdout", 0.9 * 0.05)

    def made_anew(*flags):
        files = list((tmp_path / "results/model").rglob("*.h5"))
        before = {file: file.stat().st_mtime_ns for file in files}
        certified(table, tmp_path, *QUICK, *flags)
        return {file.name for file in files if file.stat().st_mtime_ns != before[file]}

    assert made_anew() == set()
    assert made_anew("--delta", "0.01") == {"network.h5", "outcomes.h5"}
    (tmp_path / "results/model/annealed/pilot.h5").write_text("damaged")
    assert "pilot.h5" in made_anew("--delta", "0.01")
    assert main(["verify", str(tmp_path)]) == 0


@pytest.mark.slow
def test_a_searchs_workers_end_with_it(table, tmp_path, monkeypatch):
    """A job waits for its children before it ends."""
    monkeypatch.setattr("gibbscert.methods.shared.search.WORTH_WORKERS", 0)
    honest, left = search.write_prior, tmp_path / "left"

    def counting(*arguments, **meta):
        left.write_text(str(len(multiprocessing.active_children())))
        honest(*arguments, **meta)

    monkeypatch.setattr(search, "write_prior", counting)
    certified(table, tmp_path / "out", *QUICK, "--methods", "annealed", "--cores", "2")
    assert left.read_text() == "0"


@pytest.mark.slow
def test_the_chains_run_on_the_default_ladder(table, tmp_path):
    short = ["hmc.draws=8", "hmc.prior_draws=8", "hmc.warmup=4", "hmc.steps=2", "prior.variance=1"]
    short += ["model.hidden=[]", "free_energy.steps=10", "free_energy.pilot_steps=8"]
    certificate = certified(table, tmp_path, *QUICK, *short, "--methods", "gibbs")
    assert certificate["methods"]["gibbs"]["nodes"][0]["beta"] == 0
    assert (tmp_path / "report.html").read_text().count("<img") == 5


@pytest.mark.slow
def test_the_hold_out_runs_alone_and_predicts_without_torch(table, tmp_path):
    certificate = certified(table, tmp_path, "--methods", "holdout")
    assert list(certificate["methods"]) == ["holdout"]
    assert headline(certificate)["delta_split"] == {"bound": 0.05}
    assert not (tmp_path / "results/model/prior.h5").exists()

    stored, network = certified_network(tmp_path), gibbscert.load(tmp_path).double()
    x = network.encode(table)
    assert stored.meta["model"]["periodic"]
    assert is_plain(stored, x.numpy())
    with torch.no_grad():
        logits = network(x).numpy()
    assert plain_logits(stored, x.numpy()) == pytest.approx(logits, abs=1e-9)
    flags = "predict", tmp_path, table, "--out", tmp_path / "p.csv"
    printed = command(
        "gibbscert", *flags, cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"}
    ).stdout
    assert " numpy\n" in printed
    assert " torch\n" not in printed
    answers = pd.read_csv(tmp_path / "p.csv")["prediction"]
    assert list(answers) == [network.classes[k] for k in logits.argmax(1)]


@pytest.mark.slow
def test_the_estimator_delivers_the_best_in_silence(table, capfd, monkeypatch):
    monkeypatch.setattr("gibbscert.jobs.progress.FIRST_SECONDS", 0)
    frame = pd.read_csv(table)
    settings = {"anneal": {"steps": 20, "pilot_steps": 10}, "model": {"hidden": [2]}}
    settings |= {"prior": {"variance": 1}, "holdout": {"steps": 20}}
    model = gibbscert.CertifiedClassifier(settings=settings)
    y = frame.pop("outcome")
    model.fit(frame, y)
    assert model.certificate_["provenance"]["config"]["deliver"] == "best"
    assert capfd.readouterr() == ("", "")
    model.set_params(verbose=True).fit(frame, y)
    assert "\nannealed/paths/path_0.h5: " in capfd.readouterr().err
