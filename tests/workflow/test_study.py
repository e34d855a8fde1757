"""The thesis's protocol at a small size, with a ladder from the pilot, a sweep and the toy."""

import csv

import pytest
import yaml

from gibbscert.base import hdf5
from gibbscert.base.files import read_json
from gibbscert.cli.main import main
from gibbscert.config.resolve import merged, resolve
from gibbscert.jobs.code_digests import PACKAGE, files_of
from tests.support import ROOT, SCRIPTS, SMALL, planned, snakemake

pytestmark = pytest.mark.slow

THESIS = ROOT / "config" / "thesis.yaml"
OWN = {
    "betas": "auto",
    "auto_nodes": 2,
    "lambda": 1.5,
    "thesis_arithmetic": True,
    "hmc": {"step_size": [0.1, 0.3], "search_draws": 3},
}
SWEEP = {"experiment": "digits", "key": "hmc.step_size", "values": [0.02, 50], "measure": "chains"}
CONFIG = merged(
    yaml.safe_load(THESIS.read_text()),
    {"run": ["digits"], "experiments": {"digits": merged(SMALL, OWN)}, "sweeps": {"mine": SWEEP}},
)
TARGETS = "all", "toy", "sweep_mine", "free_energy"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    snakemake(folder, CONFIG, *TARGETS)
    return folder / "results"


def test_the_published_protocol(results):
    certificate = read_json(results / "digits/certificate.json")
    nodes = read_json(results / "digits/diagnostics.json")["nodes"]
    assert [node["beta"] for node in nodes] == read_json(results / "digits/ladder.json")["betas"]
    assert nodes[0]["beta"] == 0 < nodes[1]["beta"] < 0.5 < nodes[2]["beta"] == 1
    assert nodes[-1]["step_size"] in (0.1, 0.3)
    loss = nodes[-1]["train"]["cross_entropy"]["mean"]
    assert nodes[-1]["potential"]["mean"] == pytest.approx(300 * 1.5 * loss)
    assert "thesis" in {entry.get("variant") for entry in certificate["certificates"]}
    assert "thesis_upper_limits" in (results / "tables/corrections.csv").read_text()


def test_the_report_builds_the_figures(results):
    assert (results / "report.html").read_text().count("data:image/png") == 5
    assert (results / "figures/traces_digits.pdf").read_bytes().startswith(b"%PDF")


def test_a_sweep_shows_a_stuck_chain(results):
    rows = list(csv.DictReader((results / "tables/sweep_mine.csv").read_text().splitlines()))
    assert [row["status"] == "stuck" for row in rows] == [False, True]
    assert "never moved) needs a smaller step size" in rows[1]["reason"]


def test_the_free_energy_is_bounded_from_both_sides_and_drawn(results):
    found = read_json(results / "digits/gibbs/free_energy.json")
    assert 0 < found["lower"] < found["upper"] < 300 * 1.5
    assert (results / "figures/free_energy_digits.pdf").read_bytes().startswith(b"%PDF")


def test_hmc_covers_the_toy_and_mean_field_takes_a_part(results):
    toy = hdf5.read(results / "toy/toy.h5", "toy")
    assert toy["draws"][:, 0].min() < 22 < 45 < toy["draws"][:, 0].max()
    assert toy["mfvi_scale"][0] < toy["draws"][:, 0].std()


def test_nothing_is_left_to_do_and_snakemakes_own_report_works(results):
    assert not planned(snakemake(results.parent, CONFIG, "-n", *TARGETS))
    snakemake(results.parent, CONFIG, "--report", "all.html")
    assert "table_4_3.csv" in (results.parent / "all.html").read_text()


def test_restyling_touches_figures_alone():
    style = PACKAGE / "report/figures/style.py"
    assert [each for each in SCRIPTS if style in files_of(each)] == [
        "gibbscert.methods.reports.figure"
    ]


def test_plan_warns_of_a_long_run_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert (
        main(["plan", "--configfile", str(THESIS), "--config", "run=[mnist14]", "device=cpu"]) == 0
    )
    printed = capsys.readouterr().out
    assert "results/mnist14/gibbs/certificate.json" in printed
    assert "Warning" in printed
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("file", [THESIS, THESIS.with_stem("long")], ids=lambda file: file.name)
def test_the_sweep_of_the_prior_keeps_the_sampler_that_a_config_asks_for(file):
    written = yaml.safe_load(file.read_text("utf-8"))
    config, asked = resolve(written), written["defaults"]["hmc"]
    swept = config.run(config.points("prior_variance")[0]).experiment.as_json()["hmc"]
    kept = asked.keys() - {"chains", "draws", "warmup"}
    assert swept["warmup"] == (asked["warmup"] if file == THESIS else 450) >= asked["warmup"]
    assert {key: swept[key] for key in kept} == {key: asked[key] for key in kept}
