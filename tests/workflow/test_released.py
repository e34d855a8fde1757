"""The commands, config keys, targets and paths of the release at commit 3a9db04 keep working."""

import inspect

import pytest

import gibbscert
from gibbscert.artifacts.files import read_json
from gibbscert.cli.main import _parser
from gibbscert.config.resolve import resolve
from tests.support import ROOT, planned, snakemake

FOLDER = ROOT / "tests/artifacts/format_1"
FILES = [file.relative_to(FOLDER).as_posix() for file in FOLDER.rglob("*.*") if file.is_file()]
TARGETS = "all tables figures report toy sweeps sweep_prior_variance sweep_step_size thesis"
RULES = (
    "data features prior chains diagnostics ladder mfvi_train mfvi_evaluate pilot path certificate "
    "certify_gibbs certify_mfvi certify_annealed figure toy_problem gather_sweep tabulate_sweep"
)
COMMANDS = [
    "certify t.csv --label y --out o --test u.csv --drop a b --categorical c --decimal , "
    "--encoding latin-1 --methods mfvi gibbs --delta .01 --seed 1 --steps 9 --set a=1 "
    "--settings s.yaml --device cpu --cores 2",
    "predict o t.csv --out p.csv --decimal , --encoding latin-1",
    "verify o",
    "init",
    "snakefile",
    "plan digits --configfile c.yaml --config a=1",
]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.split()[0])
def test_commands(command):
    assert _parser().parse_args(command.split()).command == command.split()[0]


def test_functions():
    named = {"delta", "seed", "pretrained", "test", "out", "device"}
    inspect.signature(gibbscert.certify).bind("model", "x", "y", anneal={}, **dict.fromkeys(named))
    assert named < set(inspect.signature(gibbscert.certify).parameters)
    inspect.signature(gibbscert.load).bind(path="folder", model=None)
    inspect.signature(gibbscert.open_chains).bind(path="file")


def test_every_config_key_keeps_its_value():
    released = read_json(FOLDER / "certificate.json")["provenance"]["config"]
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
