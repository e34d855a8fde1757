"""The commands, config keys, targets and paths of every release keep working."""

import math
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.stats import beta
from torch import nn

import gibbscert
from gibbscert.base.files import read_json
from gibbscert.cli.main import main
from gibbscert.config.resolve import resolve
from tests.support import ROOT, SMALL, patients, planned, snakemake

pytestmark = pytest.mark.slow

FOLDER = ROOT / "tests/artifacts/format_1"
FILES = [file.relative_to(FOLDER).as_posix() for file in FOLDER.rglob("*.*") if file.is_file()]
TARGETS = "all tables figures report toy sweeps sweep_prior_variance sweep_step_size thesis"
RULES = (
    "data features prior chains diagnostics ladder mfvi_train mfvi_evaluate pilot path certificate "
    "certify_gibbs certify_mfvi certify_annealed figure toy_problem gather_sweep tabulate_sweep"
)
SETTINGS = {
    **{key: SMALL[key] for key in ("betas", "hmc", "mfvi", "free_energy")},
    "prior": {"variance": 1},
    "anneal": {"pilot_steps": 8},
    "holdout": {"steps": 30, "penalty": 1},
}
READING = "--decimal , --encoding latin-1"


def run(command):
    assert main(command.split()) == 0


@pytest.fixture(scope="module")
def certified(tmp_path_factory):
    """The folder in which `certify` ran, with most of its flags."""
    folder = tmp_path_factory.mktemp("released")
    table = patients(groups=120).assign(note="é", code=np.arange(240) % 3)
    for name, rows in (("t.csv", table[:200]), ("u.csv", table[200:])):
        rows.to_csv(folder / name, sep=";", decimal=",", encoding="latin-1", index=False)
    (folder / "s.yaml").write_text(yaml.safe_dump(SETTINGS))
    with chdir(folder):
        run(
            f"certify t.csv --label outcome --out o --test u.csv --drop note {READING} --header "
            "--group patient --categorical code --classes well ill --methods mfvi gibbs --balance "
            "--deliver best --delta .01 --seed 1 --steps 9 --set model.hidden=[2] "
            "--settings s.yaml --device cpu --cores 2"
        )
    return folder


def test_certify_verify_predict_audit_and_export(certified, monkeypatch, capsys):
    monkeypatch.chdir(certified)
    certificate = read_json(certified / "o/certificate.json")
    assert certificate["methods"].keys() == {"annealed", "holdout", "mfvi", "gibbs"}
    assert (certificate["delta"], certificate["data"]["classes"]) == (0.01, ["well", "ill"])
    run("verify o")
    run(f"predict o u.csv --out p.csv --keep outcome --probabilities {READING}")
    predicted = pd.read_csv("p.csv")
    wrong = (predicted["outcome"] != predicted["prediction"]).sum()
    assert wrong / 40 == certificate["methods"][certificate["delivered"]]["test"]["zero_one"]
    capsys.readouterr()
    run("audit p.csv --label outcome --delta .1 --candidates 2 --independent")
    assert (
        f"{math.ceil(1e4 * beta.ppf(0.95, wrong + 1, 40 - wrong)) / 100:.2f}%"
        in capsys.readouterr().out
    )
    run("export o model.pt2")
    assert read_json(certified / "model.json")["classes"] == ["well", "ill"]


def test_init_plan_and_snakefile(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run("init")
    run("plan digits --configfile config/config.yaml --config device=cpu")
    assert "results/digits/annealed/certificate.json" in capsys.readouterr().out
    run("snakefile")
    assert Path(capsys.readouterr().out.strip()).is_file()


def test_functions(tmp_path):
    x = np.random.default_rng(0).standard_normal((60, 3)).astype(np.float32)
    model, y = nn.Linear(3, 2), x[:, 0] > 0
    named = {"delta": 0.1, "seed": 1, "pretrained": True, "test": (x, y), "device": "cpu"}
    short = {"anneal": {"steps": 4, "pilot_steps": 4}, "prior": {"variance": 1}}
    result = gibbscert.certify(model, x, y, out=tmp_path, **named, **short)
    assert result.value == result.certificate["certificates"][0]["value"]
    assert (gibbscert.load(path=tmp_path, model=model)(x) == result.network(x)).all()
    assert "ece" in gibbscert.open_chains(path=FOLDER / "chains/beta_1.0.h5").posterior


@pytest.mark.parametrize("release", ["format_1", "format_2", "format_3"])
def test_every_config_key_keeps_its_value(release):
    released = read_json(FOLDER.with_name(release) / "certificate.json")["provenance"]["config"]
    present = resolve({"experiments": {"m": released}}).run("m").experiment.as_json()
    for key, value in released.items():
        assert (
            value.items() <= present[key].items()
            if isinstance(value, dict)
            else value == present[key]
        )


def test_targets_and_rules(tmp_path):
    paths = [f"results/digits/{file}" for file in FILES]
    jobs = planned(snakemake(tmp_path, {"run": ["digits"]}, "-n", *TARGETS.split(), *paths))
    assert {f"digits/{file}" for file in FILES if file != "annealed/network.h5"} < jobs
    assert set(RULES.split()) < set(snakemake(tmp_path, {}, "--list-rules").stdout.split())


@pytest.mark.parametrize(
    "folder", ["profiles/default", "workflow/profiles/gpu", "workflow/profiles/slurm"]
)
def test_profiles(folder):
    assert (ROOT / folder / "config.yaml").resolve().is_relative_to(ROOT / "workflow/profiles")
    assert (ROOT / folder / "config.yaml").is_file()
